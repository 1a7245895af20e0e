"""The REST API, on loopback.

The modules that need aiohttp load only when the server starts.
"""
