"""Wiring Peer into agents, and taking it out again."""
