"""Digests: long tool output is cached on this machine, and an agent gets a summary with a pointer to the rest.

The commands, the settings table and the data folder call this feature the router.
"""
