"""Reminders that reach an agent once, when their words come up or their time has come."""
