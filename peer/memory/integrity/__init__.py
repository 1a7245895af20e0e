"""Checking the log and the index for damage, and repairing them."""
