"""The record of what was injected, and why. It stays on this machine."""

from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from peer.files import write_atomically

FILE = "audit.jsonl"
MAX_BYTES = 4 << 20  # then the older half goes
ERASED = "(erased by `peer forget`)"


class Reason(Struct):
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


class Audit:
    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE

    def add(self, injection: Injection) -> None:
        with self.path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(injection))  # a line torn by a crash spoils no other
            full = file.tell() > MAX_BYTES
        if full:
            kept = self.read()
            self._write(kept[len(kept) // 2 :])

    def read(self) -> list[Injection]:
        found = []
        for line in self.path.read_bytes().split(b"\n") if self.path.exists() else ():
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                found.append(msgspec.json.decode(line, type=Injection))
        return found

    def erase_texts(self) -> None:
        """Keep times, ids and sizes. Any text may quote what was forgotten, so all of it goes."""
        injections = self.read()
        for injection in injections:
            injection.text = ERASED
            for reason in injection.reasons:
                reason.reason = ERASED
        if self.path.exists():
            self._write(injections)

    def _write(self, injections: list[Injection]) -> None:
        write_atomically(self.path, b"\n".join(map(msgspec.json.encode, injections)))
