"""Helpers for writing a session in an agent's own format, so that the agent can resume it.

The copy's first prompt names the original session. That is how capture avoids storing the copied messages again.
"""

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
class SessionCopy:
    """A session to be written in an agent's format."""

    session: str  # a new UUID
    home: Path  # the agent's folder, chosen from `Wiring.home`
    cwd: str
    title: str
    exchanges: Sequence[Exchange]
    now: datetime
    environment: Mapping[str, str]

    @property
    def started(self) -> datetime:
        return self.now - timedelta(milliseconds=COPY_MS + 1000)

    def folder_from(self, variable: str) -> Path | None:
        """Return the folder that a variable of the agent's environment names."""
        value = self.environment.get(variable)
        return Path(self.cwd, Path(value).expanduser()) if value else None

    def messages(self) -> Iterator[Message]:
        """Yield the prompts and replies in order, each with a new UUID and a time within `COPY_MS` of the start."""
        texts = [text for exchange in self.exchanges for text in (exchange.prompt, exchange.reply)]
        step = timedelta(milliseconds=COPY_MS) / len(texts)
        parent = None
        for number, text in enumerate(texts):
            id = str(uuid4())
            yield Message(id, parent, is_user=number % 2 == 0, text=text, time=self.started + number * step)
            parent = id


@dataclass(frozen=True)
class WrittenSession:
    """The files that make up a copied session. They are created, and never replace existing ones.

    For an agent that keeps a database, `importer` is the command that loads them. `{file}` in it is the first file.
    """

    session: str
    files: dict[Path, bytes]
    importer: tuple[str, ...] = ()


def json_lines(records: Iterable[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def iso_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def project_folder_name(folder: str) -> str:
    """Return the name that Claude Code and Qwen Code give to a project's folder of sessions."""
    # JavaScript replaces UTF-16 units, and a character above 0xFFFF has two.
    return re.sub("[^a-zA-Z0-9]", lambda match: "--" if ord(match[0]) > 0xFFFF else "-", folder)


def with_origin(frame: str, session: str, copied: int) -> str:
    """Add the original session and the number of copied messages to the opening tag of a `<peer-memory>` block."""
    return frame.replace(">", f' continues="{quote(session, safe="")}" copied="{copied}">', 1)


def origin_in(prompt: str) -> tuple[str, int] | None:
    """Return the session and the count that `with_origin` put into a prompt, if any."""
    match = _ORIGIN.search(prompt)
    return (unquote(match[1]), int(match[2])) if match else None
