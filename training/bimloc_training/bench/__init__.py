"""`bimloc bench`."""
