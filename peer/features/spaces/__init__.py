"""Which machines receive a project, and whose memory this machine shows."""
