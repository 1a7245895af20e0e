"""Commands that run in the caller's process, one to a module.

Each has `main(arguments) -> int`, a docstring whose first line is its help, and `GROUP`, the name of its
`peer.runtime.operation.Group`. The launcher imports only the one that is called.
"""
