"""The ways in which callers reach operations, apart from the command line."""
