"""Writing the memory out as plain files."""
