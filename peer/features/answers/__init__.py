"""Answers about the work itself: files, commands, errors, and what is still open."""
