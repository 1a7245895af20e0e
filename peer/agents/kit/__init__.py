"""What the agents' modules share: containers, the transcript that they write to, and tool calls."""
