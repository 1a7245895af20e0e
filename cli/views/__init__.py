"""How each result is printed: one module for each feature."""
