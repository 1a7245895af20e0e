"""One module for each coding agent. A module names its `AGENT`; what they share is in `kit`."""

import pkgutil
from functools import cache
from importlib import import_module

from crdt.errors import PeerError
from peer.agents.kit.agent import Agent


@cache
def names() -> list[str]:
    return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(__path__) if not module.ispkg)


def load(name: str) -> Agent:
    if name not in names():
        raise PeerError(f"Peer knows no agent called {name!r}.", hint=f"Choose one of: {', '.join(names())}.")
    agent: Agent = import_module(f"{__name__}.{name.replace('-', '_')}").AGENT
    return agent


def every() -> list[Agent]:
    return [load(name) for name in names()]
