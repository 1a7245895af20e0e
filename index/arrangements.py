"""What a person has said about projects and workspaces, in editable items. Only their own devices have a say."""

import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from crdt.entry import LOCAL, PERSONAL, derived_subject
from crdt.keys import DeviceId

PROJECT, WORKSPACE = "item.project", "item.workspace"
MEMBER, ROOT = "member/", "root/"
DEFAULT_SUBJECT = derived_subject(WORKSPACE)

_OWN = "FROM items CROSS JOIN sources ON source = id WHERE items.kind IN (?, ?) AND space IN (?, ?) AND NOT suspect"
_VALUES = PROJECT, WORKSPACE, PERSONAL, LOCAL


class Member(Struct, frozen=True, array_like=True):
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


class Arrangement(Struct, frozen=True):
    """Places that are one project, whatever their evidence says. Of several for one project, the latest names it."""

    name: str = ""
    workspace: str = ""
    removed: int = 0  # when it was taken off the list
    subject: bytes = b""
    members: tuple[Member, ...] = ()
    roots: tuple[Member, ...] = ()  # the folder that each machine has been told to use


def state_of(db: sqlite3.Connection) -> object:
    return db.execute(f"SELECT count(*), total(arrival) {_OWN}", _VALUES).fetchone()


def _items(db: sqlite3.Connection, kind: str) -> Iterator[tuple[bytes, dict[str, Any]]]:
    query = f"SELECT subject, fields {_OWN} AND items.kind = ? ORDER BY ended, subject"
    return ((subject, msgspec.msgpack.decode(fields)) for subject, fields in db.execute(query, (*_VALUES, kind)))


def arrangements_in(db: sqlite3.Connection) -> list[Arrangement]:
    """Return the readable ones, the latest last."""
    found = []
    for subject, fields in _items(db, PROJECT):
        members, roots = ([fields[name] for name in sorted(fields) if name.startswith(of)] for of in (MEMBER, ROOT))
        with suppress(msgspec.ValidationError):
            found.append(
                msgspec.convert(fields | {"subject": subject, "members": members, "roots": roots}, Arrangement)
            )
    return found


def workspaces_in(db: sqlite3.Connection) -> list[Workspace]:
    found = {DEFAULT_SUBJECT: DEFAULT}
    for subject, fields in _items(db, WORKSPACE):
        found[subject] = Workspace(subject, str(fields.get("name", "")), str(fields.get("merged_into", "")))
    return list(found.values())
