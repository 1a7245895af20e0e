"""Tools for reading and writing agents' transcripts, which all the agents' modules share."""
