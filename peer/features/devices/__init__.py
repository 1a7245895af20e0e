"""The machines that share this memory: naming, revoking and leaving."""
