"""Pairing: how two machines that have never met admit each other."""
