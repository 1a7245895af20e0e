"""Encrypted connections to another machine, over TCP or through an SSH login."""
