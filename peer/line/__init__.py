"""The live line: broadcasts, inboxes, tasks and who is at work."""
