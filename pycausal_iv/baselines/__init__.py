"""Established estimators."""
