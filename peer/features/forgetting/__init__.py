"""Erasing sessions, notes, projects and secrets on every machine."""
