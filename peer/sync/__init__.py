"""Syncing with other machines: finding them, pairing with them, and exchanging entries."""
