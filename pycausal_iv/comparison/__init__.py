"""Every method behind one call."""
