"""Continuing any session, on any machine, in any agent.

The background peer makes a plan (`planning`), and the caller's own process starts the agent from it (`launching`).
"""
