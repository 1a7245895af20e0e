"""Searching and reading the memory."""
