"""What a person has said about projects and workspaces, in editable items. Only their own devices have a say."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from crdt.entry import LOCAL, PERSONAL, SpaceId, derived_subject
from crdt.keys import DeviceId
from index.core.sources import split_keys

PROJECT = "item.project"
WORKSPACE = "item.workspace"
DEFAULT_SUBJECT = derived_subject(WORKSPACE)

# The prefixes of an override's fields that each hold a `Member`.
MEMBER = "member/"
CHOSEN = "chosen/"
APART = "apart/"
ROOT = "root/"
PLACE_FIELDS = {"members": MEMBER, "chosen": CHOSEN, "apart": APART, "roots": ROOT}

_OWN = """FROM items CROSS JOIN sources ON source = id
          WHERE items.kind IN (?, ?) AND space IN (?, ?) AND NOT after_revocation"""
_VALUES = PROJECT, WORKSPACE, PERSONAL, LOCAL


class Member(Struct, frozen=True, array_like=True):
    """Names a place by the fields of `Evidence.key`."""

    author: DeviceId
    root: str
    main_root: str
    remote: str
    root_commit: str


class Workspace(NamedTuple):
    subject: bytes
    name: str
    merged_into: str = ""  # an id; set once it is deleted

    @property
    def id(self) -> str:
        return self.subject.hex()[:12]


DEFAULT = Workspace(DEFAULT_SUBJECT, "default")


class ProjectOverride(Struct, frozen=True):
    """What was said about the project of some places. Of several for one project, the latest that has a field sets it.

    Release 0.1.0 listed all of a project's places as `members`, so those say little about what the person meant.
    The `chosen` members are one project, whatever their evidence says.
    """

    name: str | None = None
    workspace: str | None = None
    removed: int | None = None  # when it was taken off the list
    id: str | None = None  # of the project into which a merge went
    subject: bytes = b""
    space: SpaceId = PERSONAL
    members: tuple[Member, ...] = ()
    chosen: tuple[Member, ...] = ()
    apart: tuple[Member, ...] = ()  # places that were split from their project
    roots: tuple[Member, ...] = ()  # the folder that each machine has been told to use


def state_of(db: sqlite3.Connection) -> object:
    """Return something that changes whenever an override or a workspace does."""
    return db.execute(f"SELECT count(*), total(arrival) {_OWN}", _VALUES).fetchone()


def written_by_others(db: sqlite3.Connection, authors: frozenset[DeviceId]) -> set[bytes]:
    """Return the subjects of the overrides and workspaces that any device but these has written or edited."""
    rows = db.execute(f"SELECT subject, author, editors {_OWN}", _VALUES)
    return {subject for subject, author, editors in rows if not authors >= {author, *split_keys(editors)}}


def _items(db: sqlite3.Connection, kind: str) -> Iterator[tuple[bytes, SpaceId, dict[str, Any]]]:
    query = f"SELECT subject, space, fields {_OWN} AND items.kind = ? ORDER BY clock, subject"
    for subject, space, fields in db.execute(query, (*_VALUES, kind)):
        yield subject, space, msgspec.msgpack.decode(fields)


def overrides_in(db: sqlite3.Connection) -> list[ProjectOverride]:
    """Return the readable overrides, the latest last."""
    overrides = []
    for subject, space, fields in _items(db, PROJECT):
        values = fields | {"subject": subject, "space": space}
        for attribute, prefix in PLACE_FIELDS.items():
            values[attribute] = [fields[name] for name in sorted(fields) if name.startswith(prefix)]
        with suppress(msgspec.ValidationError):
            overrides.append(msgspec.convert(values, ProjectOverride))
    return overrides


def workspaces_in(db: sqlite3.Connection) -> list[Workspace]:
    workspaces = {DEFAULT_SUBJECT: DEFAULT}
    for subject, _, fields in _items(db, WORKSPACE):
        workspaces[subject] = Workspace(subject, str(fields.get("name", "")), str(fields.get("merged_into", "")))
    return list(workspaces.values())


def workspace_successors(workspaces: list[Workspace]) -> dict[str, str]:
    """Return, for each workspace's id, that of the one which now holds its projects."""
    into = {workspace.id: workspace.merged_into for workspace in workspaces if workspace.id != DEFAULT.id}

    def last(id_: str) -> str:
        for _ in into:  # bounded, since two machines may each have merged one into the other
            id_ = into.get(id_) or id_
        return id_ if into.get(id_) == "" else DEFAULT.id

    return {id_: last(id_) for id_ in into}
