"""The replicated log. Nothing here opens a socket or knows an agent's format."""
