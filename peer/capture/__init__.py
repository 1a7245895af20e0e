"""From agents' transcripts to the log: watching, reading what is new, redacting and packing."""
