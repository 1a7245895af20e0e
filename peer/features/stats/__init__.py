"""What the memory holds and what it has served, in figures and as pages."""
