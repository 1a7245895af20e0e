"""Queries that one feature needs. Each takes a view, and returns only what that view may see."""
