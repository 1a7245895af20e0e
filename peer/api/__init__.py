"""The operation table, and the faces on it that the background peer hosts."""
