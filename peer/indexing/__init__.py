"""Keeping the index in step with the log."""
