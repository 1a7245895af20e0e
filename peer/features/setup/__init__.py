"""Setting Peer up on a machine: wiring agents, the login service, updates and settings.

Only `operations` and `checks` run in the background peer. The rest is called from the caller's own process, because
it needs that process's environment and must work before any peer has started.
"""
