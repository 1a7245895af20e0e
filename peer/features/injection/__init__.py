"""Memory that hooks give to agents unasked. Features add to it as `peer.memory.contributors` describes."""
