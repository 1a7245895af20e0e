"""What Peer does for people and agents, one package for each feature."""
