"""One module for each coding agent. A module names its `AGENT`; what they share is in `kit`."""

import pkgutil
from functools import cache
from importlib import import_module
from pathlib import Path

import msgspec

from crdt.errors import PeerError
from peer.agents.kit.agent import Agent
from peer.agents.kit.outline import Outline

OUTLINES = Path(__file__).with_name("outlines.json")  # made by `uv run python -m tests.agents.outlines`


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


def outline(name: str) -> Outline:
    """Say where an agent keeps its sessions. Its module is loaded only if it is newer than the table."""
    return _outlines().get(name) or load(name).outline


@cache
def _outlines() -> dict[str, Outline]:
    return msgspec.json.decode(OUTLINES.read_bytes(), type=dict[str, Outline])
