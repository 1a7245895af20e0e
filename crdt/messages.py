"""Broadcasts: messages between agents, which are written once and never edited."""

from msgspec import Struct

from crdt.sessions import Place

BROADCAST = "broadcast"


class Speaker(Struct, frozen=True, omit_defaults=True):
    """The agent session that wrote something. Both fields are empty for a person at a terminal."""

    agent: str = ""
    session: str = ""


class Broadcast(Struct, frozen=True, omit_defaults=True):
    text: str
    time: int
    place: Place = Place()
    to: Place | None = None
    speaker: Speaker = Speaker()
    title: str = ""
