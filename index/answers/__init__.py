"""Answers about the work itself, drawn by rule from the work records and the log."""
