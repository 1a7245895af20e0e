"""Notes: what a person or an agent chose to keep."""
