"""What `peer forget` and `peer unforget` return."""

from datetime import datetime

from msgspec import Struct

from peer.memory.erasure.reach import Cause
from peer.memory.results import Origin


class Unreachable(Struct, frozen=True, order=True):
    """A machine that may hold a copy, and that will never be told to erase it."""

    machine: str
    space: str
    cause: Cause


class Forgotten(Struct):
    dry_run: bool
    secret: bool  # the text was masked, and `forgotten` lists where it stood
    forgotten: list[Origin]
    barred: list[Origin]  # other people's, which only they or an admin can erase
    holding: list[Origin]  # forks, notes and messages that may repeat the content
    untold: list[str] = []  # the machines that will erase it when they next sync
    unreachable: list[Unreachable] = []
    copies: list[str] = []  # the agents' files on this machine into which `peer resume` copied it
    passed_on: bool = False  # there are spaces that only this person's other machines are in
    quarantined_elsewhere: bool = False  # it is so much that other machines will hide it, and erase it in a week
    spared_name: str = ""  # what the secret is also the name of; that name is not masked
    other_authors: list[str] = []  # teammates' machines, whose private copies of what they wrote are theirs to erase


class Erased(Struct):
    id: str
    kind: str
    time: datetime
    by: str
    untold: list[str]
    unreachable: list[Unreachable]


class ErasedList(Struct):
    forgotten: list[Erased]
    quarantined: int  # sessions, notes and the like that another machine erased in bulk, and that can be rescued
    until: datetime | None
    copies: list[str]  # the agents' files on this machine into which `peer resume` copied a forgotten session


class Allowed(Struct):
    id: str
    restored: bool  # a transcript on this machine still held it
