"""Deciding which machines get each turn, note and message."""
