"""Passages by meaning. The vectors lie in the tables, and an HNSW graph over them finds the nearest quickly."""
