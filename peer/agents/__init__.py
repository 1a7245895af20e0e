"""The coding agents that Peer knows. Each has one module here, which defines `AGENT`.

`kit` has the tools for reading transcripts, `families` the formats that several agents share, and `wiring` the changes
that connect Peer to an agent.
"""

import os
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from string import Template
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from peer.agents.kit.transcript_format import TranscriptFormat

if TYPE_CHECKING:  # looking for sessions does not need the wiring
    from peer.agents.wiring import Wiring

PROJECT = "{project}"
OUTLINES = Path(__file__).with_name("outlines.json")  # made by `uv run python -m tests.peer.agents.outlines`


class Outline(Struct, frozen=True, omit_defaults=True):
    """Where an agent keeps its sessions, known without loading its module.

    The fields repeat those of `Agent`. `patterns` and `shared_depths` have one value for each of its formats.
    """

    stores: tuple[str, ...]
    patterns: tuple[str, ...]
    shared_depths: tuple[int | None, ...]
    lists_stores: bool = False
    other_folders: tuple[str, ...] = ()

    def home_stores(self) -> list[Path]:
        return [Path(store).expanduser() for store in self.stores if store.startswith("~")]

    def stores_in(self, projects: Iterable[str]) -> list[Path]:
        templates = [store for store in self.stores if store.startswith(PROJECT)]
        return [Path(store.replace(PROJECT, project)) for store in templates for project in projects]

    def stores_named_by(self, environment: Mapping[str, str]) -> list[Path]:
        """Return the stores that start with a `$VARIABLE`, for the variables that are set."""
        templates = [Template(store) for store in self.stores if store.startswith("$")]
        expanded = (
            os.path.expanduser(template.substitute(environment))  # noqa: PTH111 (never raises)
            for template in templates
            if all(map(environment.get, template.get_identifiers()))
        )
        return [Path(store) for store in expanded if store.startswith("/") and "\0" not in store]

    def has_run(self) -> bool:
        """Return whether the agent has left any of its folders in the home folder."""
        folders = *self.home_stores(), *(Path(folder).expanduser() for folder in self.other_folders)
        return any(map(os.path.isdir, folders))


@dataclass(frozen=True)
class Agent:
    """A coding agent: where it keeps its sessions, in which formats, and how Peer is wired into it.

    A store is a folder of sessions, and every store is read. Its path starts with `~`, with a `$VARIABLE`, or with
    `{project}`, which stands for each project known on this machine.
    """

    name: str
    title: str
    stores: tuple[str, ...]
    formats: tuple[TranscriptFormat, ...]
    listed_stores: Callable[[Path], Iterable[Path]] | None = None  # given a store, returns further stores
    other_folders: tuple[str, ...] = ()  # if one of these exists, `listed_stores` is called even when no store does
    wiring: "Wiring | None" = None

    @property
    def outline(self) -> Outline:
        patterns = tuple(format.pattern for format in self.formats)
        depths = tuple(format.shared_depth for format in self.formats)
        return Outline(self.stores, patterns, depths, bool(self.listed_stores), self.other_folders)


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
    """Return where an agent keeps its sessions. Its module is loaded only if `outlines.json` lacks the agent."""
    return _outlines().get(name) or load(name).outline


@cache
def _outlines() -> dict[str, Outline]:
    return msgspec.json.decode(OUTLINES.read_bytes(), type=dict[str, Outline])
