"""Reading and changing the settings."""
