"""Capture watches agents' transcripts, reads what is new, redacts it and stores it in the log."""
