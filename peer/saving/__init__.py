"""Putting sessions into checkpoints, and curating what is loaded of them."""
