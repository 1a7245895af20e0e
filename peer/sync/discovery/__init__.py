"""Listening on a port, and finding the other machines on the local network."""
