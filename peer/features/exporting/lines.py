"""The lines of an export. Items and entries are carried whatever their kind, so a new kind needs nothing here."""

from base64 import b64decode, b64encode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from msgspec import Meta, Struct

from crdt.sessions import Event, Parent, Place, Rewind, Tokens
from peer.runtime.times import LATEST_MS

VERSION = 1
SECRET_BYTES = "part of a file that holds a secret"
HEX = "$hex"
BASE64 = "$base64"
MAX_HEX = 64  # bytes; longer values are written in Base64
EPOCH = datetime.fromtimestamp(0, UTC)
MILLISECOND = timedelta(milliseconds=1)

Subject = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Kind = Annotated[str, Meta(min_length=1, max_length=59)]
Name = Annotated[str, Meta(min_length=1, max_length=256)]
Time = Annotated[datetime, Meta(tz=True)]


class Heading(Struct, tag_field="type", tag="peer-export"):
    version: int


class Line(Struct, tag_field="type", kw_only=True, omit_defaults=True):
    machine: str = ""
    space: str = ""
    suspect: bool = False  # written by a device after it was revoked


class PlainRewind(Struct, omit_defaults=True):
    undone: list[str]
    restored: list[str]
    of_drafts: bool = False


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
    rewind: PlainRewind | None = None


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
    touched: list[Place] = []  # the other projects that these turns went into
    events: list[PlainEvent] = []


class ItemLine(Line, tag="item"):
    kind: Kind
    id: Subject
    created: Time
    updated: Time
    text: str = ""
    fields: dict[str, Any] = {}
    changes: list[bytes] = []  # the text and fields as Yjs updates, so that an imported copy merges with its original
    state: bytes = b""  # the text and fields as a CRDT update, so that an imported copy merges with its original
    rescued: bool = False


class EntryLine(Line, tag="entry"):
    kind: Kind
    id: Subject
    body: Any
    rescued: bool = False


Content = SessionLine | ItemLine | EntryLine


def exact_time(ms: int) -> datetime:
    return EPOCH + min(max(ms, 0), LATEST_MS) * MILLISECOND


def milliseconds(time: datetime | None) -> int:
    return max((time - EPOCH) // MILLISECOND, 0) if time else 0


def _hex(number: int) -> str:
    return number.to_bytes(8, signed=True).hex()


def _number(digits: str) -> int:
    return int.from_bytes(int(digits, 16).to_bytes(8), signed=True)


def to_plain_event(event: Event, clean: Callable[[str], str]) -> PlainEvent:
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
        _to_plain_rewind(event.rewind) if event.rewind else None,
    )


def from_plain_event(event: PlainEvent) -> Event:
    answers = None if event.answers is None else _number(event.answers)
    rewind = _from_plain_rewind(event.rewind) if event.rewind else None
    rest = event.exit, event.failed, event.path, event.old, event.tokens, rewind
    return Event(_number(event.id), event.kind, milliseconds(event.time), event.text, answers, *rest)


def _to_plain_rewind(rewind: Rewind) -> PlainRewind:
    return PlainRewind(list(map(_hex, rewind.undone)), list(map(_hex, rewind.restored)), rewind.of_drafts)


def _from_plain_rewind(rewind: PlainRewind) -> Rewind:
    return Rewind(list(map(_number, rewind.undone)), list(map(_number, rewind.restored)), rewind.of_drafts)


def has_secret_in_bytes(value: Any, clean: Callable[[str], str]) -> bool:
    """Say whether a value holds bytes that are text with a secret in it.

    Such bytes cannot be redacted, since a checksum covers them.
    """
    if isinstance(value, bytes):
        if len(value) <= MAX_HEX or b"\0" in value:
            return False
        text = value.decode(errors="replace")
        return clean(text) != text
    if isinstance(value, dict):
        value = list(value.values())
    return isinstance(value, list) and any(has_secret_in_bytes(inner, clean) for inner in value)


def to_json_value(value: Any) -> Any:
    """Return a value with all bytes in it written as tagged text, since JSON has no bytes."""
    if isinstance(value, bytes):
        return {HEX: value.hex()} if len(value) <= MAX_HEX else {BASE64: b64encode(value).decode()}
    if isinstance(value, dict):
        return {key: to_json_value(inner) for key, inner in value.items()}
    return list(map(to_json_value, value)) if isinstance(value, list) else value


def from_json_value(value: Any) -> Any:
    """Undo `to_json_value`."""
    if isinstance(value, dict):
        if value.keys() == {HEX}:
            return bytes.fromhex(value[HEX])
        if value.keys() == {BASE64}:
            return b64decode(value[BASE64], validate=True)
        return {key: from_json_value(inner) for key, inner in value.items()}
    return list(map(from_json_value, value)) if isinstance(value, list) else value
