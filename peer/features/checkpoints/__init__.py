"""Checkpoints: named groups of saved sessions, and what an agent is given of them."""
