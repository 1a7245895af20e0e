"""The index's basic types and tables, which every other part builds on."""
