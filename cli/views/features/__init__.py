"""How each feature's results are printed."""
