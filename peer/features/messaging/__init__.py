"""Messages between agents, inboxes, tasks, the activity feed (`peer line`), and who is at work."""
