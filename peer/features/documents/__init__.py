"""Instruction files and chosen documents, searchable by section."""
