"""Raw output on this machine's disk: a private file for each pointer, for a week. None of it enters the log."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from peer.router.digests import POINTER_LENGTH

KEPT_SECONDS = 7 * 86_400
MAX_BYTES = 1 << 30  # then the oldest go early
_POINTER = re.compile(rf"[0-9a-f]{{4,{POINTER_LENGTH}}}")


class Raw(Struct):
    path: str  # of a file, which tells its language
    text: str
    tally: str  # under which its digest was counted
    session: bytes  # the subject of the session that asked, if its agent says


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def new_pointer() -> str:
        return os.urandom(POINTER_LENGTH // 2).hex()

    def put(self, pointer: str, raw: Raw) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        path = self.folder / pointer
        try:
            path.touch(mode=0o600)
            path.write_bytes(msgspec.msgpack.encode(raw))
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def get(self, printed: str) -> tuple[str, Raw]:
        """Take a pointer as it was pasted: in quotes, or shortened."""
        name = printed.strip("`'\"[]()<>.,: ").lower()
        names = [name] if len(name) == POINTER_LENGTH else [path.name for path in self.folder.glob("*")]
        found = [one for one in names if _POINTER.fullmatch(name) and _POINTER.fullmatch(one) and one.startswith(name)]
        if len(found) > 1:
            raise PeerError(f"{len(found)} pointers begin with {name}.", hint="Give all of it.")
        if not found or not (raw := self.read(found[0])):
            hint = "Output is kept for seven days, on the machine that made it. Run the command again."
            raise PeerError(f"No output is kept under {printed[:40]}.", hint=hint)
        return found[0], raw

    def read(self, pointer: str) -> Raw | None:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            if time.time() - (path := self.folder / pointer).stat().st_mtime < KEPT_SECONDS:
                return msgspec.msgpack.decode(path.read_bytes(), type=Raw)
        return None

    def first_expansion(self, pointer: str) -> bool:
        try:
            (self.folder / f"{pointer}.expanded").touch(mode=0o600, exist_ok=False)
        except OSError:
            return False
        return True

    def expire(self) -> None:
        total, oldest = 0, time.time() - KEPT_SECONDS
        for status, path in sorted(self._files(), key=lambda found: -found[0].st_mtime):
            if (total := total + status.st_size) > MAX_BYTES or status.st_mtime <= oldest:
                path.unlink(missing_ok=True)

    def discard(self, unwanted: Callable[[Raw], object]) -> None:
        """What cannot be read cannot be cleared either, and goes too."""
        for _, path in self._files():
            if not path.suffix and (not (raw := self.read(path.name)) or unwanted(raw)):
                path.unlink(missing_ok=True)

    def _files(self) -> Iterator[tuple[os.stat_result, Path]]:
        return ((path.stat(), path) for path in self.folder.glob("*"))
