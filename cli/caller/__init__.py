"""The work that `cli.commands` do in the caller's own process, with its directory, environment and sandbox."""
