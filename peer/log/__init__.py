"""Looking at the log itself."""
