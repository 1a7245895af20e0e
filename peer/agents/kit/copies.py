"""Copies: a session written anew in an agent's own format, for it to resume, and how capture knows one again."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote
from uuid import uuid4

import msgspec
from msgspec import Struct

COPY_MS = 2000  # all copied messages are dated within this span, and any that the agent adds come after it
_ORIGIN = re.compile(r'^<peer-memory continues="([\w%.~-]+)" copied="(\d{1,5})">$', re.M)


class Exchange(Struct):
    prompt: str
    reply: str


class Message(NamedTuple):
    id: str
    parent: str | None
    is_user: bool
    text: str
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Copy:
    session: str  # a new UUID
    home: Path  # the agent's, as in its `Wiring`
    cwd: str
    title: str
    exchanges: Sequence[Exchange]
    now: datetime
    environment: Mapping[str, str]

    @property
    def started(self) -> datetime:
        return self.now - timedelta(milliseconds=COPY_MS + 1000)

    def named(self, variable: str) -> Path | None:
        """Return the folder that a variable of the agent's environment names."""
        return Path(self.cwd, Path(value).expanduser()) if (value := self.environment.get(variable)) else None

    def messages(self) -> Iterator[Message]:
        """The person's and the agent's in turn, each with a new UUID."""
        texts, parent = [text for one in self.exchanges for text in (one.prompt, one.reply)], None
        step = timedelta(milliseconds=COPY_MS) / len(texts)
        for number, text in enumerate(texts):
            yield Message(id := str(uuid4()), parent, number % 2 == 0, text, self.started + number * step)
            parent = id


@dataclass(frozen=True)
class Written:
    """`files` are made, never replaced. An agent that keeps a database has an `importer`, run on the first {file}."""

    session: str
    files: dict[Path, bytes]
    importer: tuple[str, ...] = ()


def as_lines(records: Iterable[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def iso(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def dashed(folder: str) -> str:
    """Return a folder as Claude Code and Qwen Code name it: JavaScript counts UTF-16 units."""
    return re.sub("[^a-zA-Z0-9]", lambda found: "-" * (1 + (ord(found[0]) > 0xFFFF)), folder)


def with_origin(frame: str, session: str, copied: int) -> str:
    """Mark a frame in a session's first prompt with the session that it continues, and how many messages are copies."""
    return frame.replace(">", f' continues="{quote(session, safe="")}" copied="{copied}">', 1)


def origin_in(prompt: str) -> tuple[str, int] | None:
    found = _ORIGIN.search(prompt)
    return (unquote(found[1]), int(found[2])) if found else None
