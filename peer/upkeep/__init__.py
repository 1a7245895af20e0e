"""Keeping Peer running and up to date, here and on SSH hosts."""
