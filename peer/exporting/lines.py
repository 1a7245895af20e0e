"""The lines of an export. Items and entries are carried whatever their kind, so a new kind needs nothing here."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct

from crdt.sessions import Event, Parent, Place, Tokens
from peer.times import LATEST_MS

VERSION = 1
SECRET_BYTES = "part of a file that holds a secret"
HEX, BASE64, MAX_HEX = "$hex", "$base64", 64
EPOCH, MILLISECOND = datetime.fromtimestamp(0, UTC), timedelta(milliseconds=1)

Subject = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Kind = Annotated[str, Meta(min_length=1, max_length=59)]
Name = Annotated[str, Meta(min_length=1, max_length=256)]
Time = Annotated[datetime, Meta(tz=True)]


class Heading(Struct, tag_field="type", tag="peer-export"):
    version: int


class Line(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    machine: str = ""
    space: str = ""
    suspect: bool = False  # written by a revoked device, beyond its cut


class PlainEvent(Struct, omit_defaults=True, gc=False):
    id: str  # in hex, since most JSON readers would round it
    kind: str
    time: Time | None = None
    text: str = ""
    answers: str | None = None
    exit: Annotated[int, Meta(gt=-(1 << 32), lt=1 << 32)] | None = None
    failed: bool = False
    path: str | None = None
    old: str | None = None
    tokens: Tokens | None = None


class SessionLine(Line, tag="session"):
    """A run of one session's events. A long session takes several lines in a row."""

    agent: Name
    session: Name
    title: str = ""
    model: str = ""
    store: str = ""
    place: Place = Place()
    parent: Parent | None = None
    rescued: bool = False
    events: list[PlainEvent] = []


class ItemLine(Line, tag="item"):
    kind: Kind
    id: Subject
    created: Time
    updated: Time
    text: str = ""
    fields: dict[str, Any] = {}
    state: bytes = b""  # the same once more, in the form that merges with the original if the two ever meet


class EntryLine(Line, tag="entry"):
    kind: Kind
    id: Subject
    body: Any


Content = SessionLine | ItemLine | EntryLine


def exact_time(ms: int) -> datetime:
    return EPOCH + min(max(ms, 0), LATEST_MS) * MILLISECOND


def milliseconds(time: datetime | None) -> int:
    return max((time - EPOCH) // MILLISECOND, 0) if time else 0


def _hex(number: int) -> str:
    return number.to_bytes(8, signed=True).hex()


def _number(digits: str) -> int:
    return int.from_bytes(int(digits, 16).to_bytes(8), signed=True)


def plain_event(event: Event, clean: Callable[[str], str]) -> PlainEvent:
    return PlainEvent(
        _hex(event.id),
        event.kind,
        exact_time(event.time) if event.time else None,
        event.text and clean(event.text),
        None if event.answers is None else _hex(event.answers),
        event.exit,
        event.failed,
        event.path and clean(event.path),
        event.old and clean(event.old),
        event.tokens,
    )


def stored_event(event: PlainEvent) -> Event:
    answers = None if event.answers is None else _number(event.answers)
    rest = event.exit, event.failed, event.path, event.old, event.tokens
    return Event(_number(event.id), event.kind, milliseconds(event.time), event.text, answers, *rest)


def hides_secret(value: Any, clean: Callable[[str], str]) -> bool:
    """Say whether some bytes are text with a secret in it. They cannot be changed, as a checksum covers them."""
    if isinstance(value, bytes):
        return len(value) > MAX_HEX and b"\0" not in value and clean(text := value.decode(errors="replace")) != text
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(hides_secret(one, clean) for one in inner)


def plain(value: Any) -> Any:
    """Mark bytes, which JSON lacks."""
    if isinstance(value, bytes):
        return {HEX: value.hex()} if len(value) <= MAX_HEX else {BASE64: b64encode(value).decode()}
    if isinstance(value, dict):
        return {key: plain(inner) for key, inner in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


def stored(value: Any) -> Any:
    if isinstance(value, dict):
        if value.keys() == {HEX}:
            return bytes.fromhex(value[HEX])
        if value.keys() == {BASE64}:
            return b64decode(value[BASE64], validate=True)
        return {key: stored(inner) for key, inner in value.items()}
    return list(map(stored, value)) if isinstance(value, list) else value
