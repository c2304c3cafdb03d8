"""The front door: data is checked and encoded here, once."""
