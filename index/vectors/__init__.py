"""Finding passages by meaning. Their vectors are stored in a table, and an HNSW graph finds the nearest quickly."""
