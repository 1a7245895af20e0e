"""Scopes: which part of the memory a question is about, and which part the asker may see."""

from collections.abc import Collection
from dataclasses import dataclass

from crdt.entry import SpaceId
from crdt.keys import DeviceId
from crdt.store import marks
from index.projects import Project
from index.sources import Source


@dataclass(frozen=True)
class Visibility:
    """None allows all. An item is visible only when everyone who edited it is."""

    authors: Collection[DeviceId] | None = None
    spaces: Collection[SpaceId] | None = None
    suspects: bool = True  # whether to show what a revoked device wrote beyond its cut

    @property
    def limited(self) -> bool:
        return self.authors is not None or self.spaces is not None or not self.suspects

    def allows(self, source: Source) -> bool:
        if source.suspect and not self.suspects:
            return False
        in_space = self.spaces is None or source.space in self.spaces
        return in_space and (self.authors is None or all(author in self.authors for author in source.authors))


@dataclass(frozen=True)
class Scope:
    projects: Collection[Project] | None = None
    agent: str | None = None
    machines: Collection[DeviceId] | None = None
    kinds: Collection[str] | None = None  # of sources
    subjects: Collection[bytes] | None = None
    without_session: str | None = None  # so that a session never recalls itself
    since: int | None = None
    visibility: Visibility = Visibility()

    def condition(self) -> tuple[str, list[object]]:
        """Return SQL that chooses among `sources`. It leaves out visibility, so that what is withheld can be told."""
        places = None if self.projects is None else [place for project in self.projects for place in project.places]
        agents = None if self.agent is None else [self.agent.lower()]
        parts: list[str] = []
        values: list[object] = []
        columns = {"place": places, "agent": agents, "author": self.machines, "kind": self.kinds}
        for column, allowed in (columns | {"subject": self.subjects}).items():
            if allowed is not None:
                parts.append(f"sources.{column} IN ({marks(allowed)})")
                values += allowed
        if self.without_session:
            parts.append("sources.session != ? AND NOT (parent = ? AND relation = 'subagent')")
            values += [self.without_session] * 2
        if self.since is not None:
            parts.append("ended >= ?")
            values.append(self.since)
        return " AND ".join(parts) or "1", values


EVERYTHING = Scope()
