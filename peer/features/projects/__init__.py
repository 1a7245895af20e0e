"""Arranging projects and workspaces by hand."""
