"""Layers, likelihoods and the training loop that neural methods share."""
