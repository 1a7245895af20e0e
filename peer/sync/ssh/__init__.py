"""Logging in to an SSH host, and finding or installing Peer there."""
