"""Checking the log and the index, and repairing them."""
