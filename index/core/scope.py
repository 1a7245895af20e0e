"""Which part of the memory a question is about, and which part the caller may see."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from crdt.keys import DeviceId
from crdt.store import placeholders
from index.core.projects import Project
from index.core.sources import Source, split_keys


class Condition(NamedTuple):
    """A piece of SQL that chooses among the rows of `sources`."""

    sql: str
    values: list[object]

    def __and__(self, other: "Condition") -> "Condition":
        parts = [sql for sql in (self.sql, other.sql) if sql != ALWAYS]
        return Condition(" AND ".join(parts) or ALWAYS, self.values + other.values)


ALWAYS = "1"


@dataclass(frozen=True)
class Visibility:
    """Whose memory a caller may see. An item is visible only when everyone who edited it is allowed."""

    authors: frozenset[DeviceId] | None  # None allows everyone
    after_revocation: bool = True  # whether to show what a device wrote after it was revoked

    @property
    def limited(self) -> bool:
        return self != UNRESTRICTED

    def __and__(self, other: "Visibility") -> "Visibility":
        limits = [authors for authors in (self.authors, other.authors) if authors is not None]
        authors = frozenset.intersection(*limits) if limits else None
        return Visibility(authors, self.after_revocation and other.after_revocation)

    def allows(self, authors: Iterable[DeviceId], *, after_revocation: bool = False) -> bool:
        if after_revocation and not self.after_revocation:
            return False
        return self.authors is None or self.authors.issuperset(authors)

    def allows_source(self, source: Source) -> bool:
        return self.allows(source.authors, after_revocation=source.after_revocation)

    def condition(self) -> Condition:
        """Return `allows_source` as SQL, for a connection that has `all_among` as a function."""
        condition = Condition(ALWAYS if self.after_revocation else "NOT sources.after_revocation", [])
        if self.authors is None:
            return condition
        editors = "(length(sources.editors) = 0 OR all_among(sources.editors, ?))"
        return condition & _one_of("author", self.authors) & Condition(editors, [b"".join(self.authors)])


UNRESTRICTED = Visibility(None)


def all_among(keys: bytes, allowed: bytes) -> bool:
    """Say whether every device in one run of keys is in another."""
    return split_keys(keys) <= split_keys(allowed)


@dataclass(frozen=True)
class Scope:
    """What a question is narrowed to. A field that is None narrows nothing."""

    projects: Collection[Project] | None = None
    agent: str | None = None
    branch: str | None = None  # a session counts if any of its turns was on it
    machines: Collection[DeviceId] | None = None
    kinds: Collection[str] | None = None  # of sources
    subjects: Collection[bytes] | None = None
    session: str | None = None  # an agent's own id
    without_session: str | None = None  # so that a session never recalls itself
    since: int | None = None

    def condition(self) -> Condition:
        condition = Condition(ALWAYS, [])
        if self.projects is not None:
            condition &= _one_of("place", [place for project in self.projects for place in project.places])
        if self.agent is not None:
            condition &= _one_of("agent", [self.agent.lower()])
        if self.branch is not None:
            named = "substr('/' || {}.branch, -length(?)) = ?"  # `login` also names `fix/login`
            in_turns = f"SELECT source FROM chunks WHERE {named.format('chunks')}"
            condition &= Condition(
                f"({named.format('sources')} OR sources.id IN ({in_turns}))", [f"/{self.branch}"] * 4
            )
        if self.session is not None:
            condition &= _one_of("session", [self.session])
        for column, allowed in ("author", self.machines), ("kind", self.kinds), ("subject", self.subjects):
            if allowed is not None:
                condition &= _one_of(column, allowed)
        if self.without_session:
            others = "sources.session != ? AND NOT (parent = ? AND relation = 'subagent')"
            condition &= Condition(others, [self.without_session, self.without_session])
        if self.since is not None:
            condition &= Condition("ended >= ?", [self.since])
        return condition


EVERYTHING = Scope()


def _one_of(column: str, allowed: Collection[object]) -> Condition:
    return Condition(f"sources.{column} IN ({placeholders(allowed)})", list(allowed))
