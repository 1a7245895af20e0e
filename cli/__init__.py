"""The command line: parse, call one operation, print.

- In the caller's process: `launcher`, `forwarding`, `client`, `starting`, `terminal`, `commands/` and `caller/`.
- In the background peer: `daemon`, which runs each command line with `running`, `parsing` and `rendering`.
- Where no background peer can be reached, `standalone` runs those three in the caller's process.

An agent's `peer mcp` outlives an update, and then imports `starting` and `caller.delegated_tools` from the new files.
Moving either, or changing what it is called with, breaks the agents that are open during that update.
"""
