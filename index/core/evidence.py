"""Evidence: the distinct places that entries carry, and what transcripts show about those whose checkouts are gone."""

import sqlite3
from collections.abc import Container, Hashable, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Generic, NamedTuple, Self, TypeVar

from crdt.keys import DeviceId
from crdt.sessions import Place
from index.core.sources import place_row

NEVER = 1 << 63  # the clock of evidence that no entry carries
T = TypeVar("T", bound=Hashable)

# The kinds of clue.
REMOTE = "remote"  # git named it as `origin`
WORKTREE = "worktree"  # the folder of another worktree of the same repository
MADE = "made"  # a commit that was made there
SEEN = "seen"  # a commit that git listed there
COPIED = "copied"  # another machine has read the same session
LEFT = "left"  # the shell moved to another folder, so the session's later clues may be about anything


class Evidence(NamedTuple):
    """A place as one device described it. The fields from `root` to `version` are those of `Place`."""

    id: int
    author: DeviceId  # the device on whose machine the folders are
    root: str
    main_root: str
    remote: str
    root_commit: str
    remote_alias: str = ""
    missing: bool = False
    inode: int = 0
    created: int = 0
    version: int = 0
    writer: DeviceId = b""  # differs from `author` when one machine names another's folder
    clock: int = NEVER  # of the earliest entry that carries it
    is_own: bool = True  # one's own device wrote it, before any revocation
    counts_as: str = ""  # the remote under which the grouping has filed it, if any

    @classmethod
    def of(cls, place: Place, writer: DeviceId) -> Self:
        return cls(*place_row(writer, place))._attributed()

    def _attributed(self) -> Self:
        """Set `writer`, and read a root of the form DEVICE:FOLDER, which names a plain folder on another machine."""
        device, colon, folder = self.root.partition(":")
        if colon and len(device) == 2 * len(self.author) and set(device) <= set("0123456789abcdef"):
            return self._replace(writer=self.author, author=bytes.fromhex(device), root=folder)
        return self._replace(writer=self.author)

    @property
    def place(self) -> Place:
        """The place as its author would write it again."""
        return Place(
            self.root,
            self.remote,
            self.root_commit,
            self.main_root,
            remote_alias=self.remote_alias,
            missing=bool(self.missing),
            inode=self.inode,
            created=self.created,
            version=self.version,
        )

    @property
    def key(self) -> tuple[DeviceId, str, str, str, str]:
        """The fields by which an override names a place."""
        return self.author, self.root, self.main_root, self.remote, self.root_commit

    @property
    def age(self) -> tuple[bool, int, int]:
        """A sort key that puts one's own evidence first, and the earliest first."""
        return not self.is_own, self.clock, self.id

    @property
    def folder(self) -> str:
        """The main checkout's folder."""
        return self.main_root or self.root

    @property
    def folders(self) -> set[str]:
        return {self.root, self.main_root} - {""}

    @property
    def names(self) -> list[str]:
        return [PurePosixPath(path).name or path for path in (self.remote, self.main_root, self.root) if path]


class Clues(NamedTuple):
    """What transcripts show, by the id of the evidence that their sessions carry."""

    remotes: Mapping[int, set[str]] = {}
    worktrees: Mapping[int, set[str]] = {}
    shared_commits: frozenset[tuple[int, int]] = frozenset()  # a commit made in the first was seen in the second
    copies: Mapping[int, set[int]] = {}  # the evidence under which other machines have read the same sessions


class DisjointSets(Generic[T]):
    """Sets that can be joined. A value that was never joined is a set of its own."""

    def __init__(self) -> None:
        self._parents: dict[T, T] = {}

    def leader(self, value: T) -> T:
        """Return the value that stands for the whole set. It changes no state, so threads may share the sets."""
        while value in self._parents:
            value = self._parents[value]
        return value

    def join(self, values: Iterable[T]) -> None:
        leaders = list(dict.fromkeys(map(self.leader, values)))
        for leader in leaders[1:]:
            self._parents[leader] = leaders[0]


def evidence_state(db: sqlite3.Connection) -> object:
    """Return something that is quick to compute and changes whenever the evidence or the clues do."""
    return db.execute(
        """SELECT count(*), sum(id >> 24),
                  sum((SELECT min(clock) FROM place_uses WHERE place = places.id) % 4294967291),
                  (SELECT count(*) FROM clues), (SELECT max(id) FROM clues),
                  (SELECT sum(id >> 24) FROM sources WHERE after_revocation)
           FROM places"""
    ).fetchone()


def evidence_in(db: sqlite3.Connection, own_devices: Container[DeviceId]) -> list[Evidence]:
    rows = db.execute(
        """SELECT *, (SELECT min(clock) FROM place_uses WHERE place = places.id),
                  (SELECT place_uses.clock FROM place_uses CROSS JOIN sources ON source = sources.id
                   WHERE place_uses.place = places.id AND NOT after_revocation ORDER BY place_uses.clock LIMIT 1)
           FROM places"""
    )
    evidence = []
    for *row, clock, trusted_clock in rows:
        recorded = Evidence(*row)._attributed()
        is_own = trusted_clock is not None and recorded.writer in own_devices
        evidence.append(recorded._replace(clock=trusted_clock if is_own else clock, is_own=is_own))
    return evidence


def clues_in(db: sqlite3.Connection) -> Clues:
    rows = db.execute(
        """SELECT DISTINCT clues.kind, clues.place, value FROM clues CROSS JOIN sources ON source = sources.id
           WHERE clues.kind != ? AND NOT after_revocation AND NOT EXISTS (
               SELECT 1 FROM clues AS move
               WHERE move.source = clues.source AND move.kind = ? AND move.position <= clues.position)""",
        (COPIED, LEFT),
    )
    by_place: dict[str, dict[int, set[str]]] = {REMOTE: {}, WORKTREE: {}}
    by_commit: dict[str, dict[str, set[int]]] = {MADE: {}, SEEN: {}}
    for kind, place, value in rows:
        if kind in by_place:
            by_place[kind].setdefault(place, set()).add(value)
        else:
            by_commit[kind].setdefault(value, set()).add(place)
    shared_commits = frozenset(
        (maker, reader)
        for commit, makers in by_commit[MADE].items()
        for maker in makers
        for reader in by_commit[SEEN].get(commit, ())
    )
    return Clues(by_place[REMOTE], by_place[WORKTREE], shared_commits, _copies_in(db))


def _copies_in(db: sqlite3.Connection) -> dict[int, set[int]]:
    rows = db.execute(
        """SELECT DISTINCT copy.place, other.place FROM sources AS copy CROSS JOIN sources AS other USING (subject)
           WHERE subject IN (SELECT subject FROM clues CROSS JOIN sources ON source = sources.id WHERE clues.kind = ?)
             AND copy.place != other.place AND NOT copy.after_revocation AND NOT other.after_revocation""",
        (COPIED,),
    )
    copies: dict[int, set[int]] = {}
    for place, other in rows:
        copies.setdefault(place, set()).add(other)
    return copies
