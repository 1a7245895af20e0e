"""The record of what was injected, and why. It stays on this machine."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from peer.runtime.files import write_atomically

MAX_BYTES = 4 << 20  # beyond this, the older half is dropped
ERASED = "(erased by `peer forget`)"


class Reason(Struct):
    """Why one piece was injected, the id of its source, and its size."""

    reason: str
    id: str
    bytes: int


class Injection(Struct):
    time: int
    agent: str
    session: str
    when: str
    bytes: int
    reasons: list[Reason]
    text: str


class AuditFile:
    """A file with one injection on each line, as JSON."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def add(self, injection: Injection) -> None:
        with self.path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(injection))  # a line torn by a crash spoils no other
            full = file.tell() > MAX_BYTES
        if full:
            kept = self.read()
            self._write(kept[len(kept) // 2 :])

    def read(self) -> list[Injection]:
        if not self.path.exists():
            return []
        injections = []
        for line in self.path.read_bytes().split(b"\n"):
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                injections.append(msgspec.json.decode(line, type=Injection))
        return injections

    def erase_texts(self, must_go: Callable[[Injection], bool]) -> None:
        """Erase the texts of some injections, and any line that cannot be read. Times, ids and sizes stay."""
        if not self.path.exists():
            return
        injections = self.read()
        for injection in filter(must_go, injections):
            injection.text = ERASED
            for reason in injection.reasons:
                reason.reason = ERASED
        self._write(injections)

    def _write(self, injections: list[Injection]) -> None:
        write_atomically(self.path, b"\n".join(map(msgspec.json.encode, injections)))
