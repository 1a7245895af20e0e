"""Formats that several agents share, or that one agent inherited from another."""
