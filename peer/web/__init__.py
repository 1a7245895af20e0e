"""The REST face on loopback. Only `service` and `operations` load with the peer: the rest needs aiohttp."""
