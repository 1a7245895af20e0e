"""Raw output on this machine's disk: a private file for each pointer, for a week. None of it enters the log."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from crdt.errors import PeerError

POINTER_LENGTH = 10
KEPT_SECONDS = 7 * 86_400
MAX_BYTES = 1 << 30  # beyond this, the oldest outputs are deleted early
_POINTER = re.compile(rf"[0-9a-f]{{4,{POINTER_LENGTH}}}")


class CachedOutput(Struct):
    path: str  # of the file that was read, for its language
    text: str
    tally: str  # the key under which its digest was counted
    session: bytes  # the subject of the session that asked, if its agent says
    folder: str = ""  # the top folder of the project that it came from, or "" if that is not certain


class OutputCache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @staticmethod
    def new_pointer() -> str:
        return os.urandom(POINTER_LENGTH // 2).hex()

    def put(self, pointer: str, output: CachedOutput) -> None:
        self.folder.mkdir(mode=0o700, exist_ok=True)
        path = self.folder / pointer
        try:
            path.touch(mode=0o600)
            path.write_bytes(msgspec.msgpack.encode(output))
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def get(self, printed: str) -> tuple[str, CachedOutput]:
        """Return the whole pointer and its output. The pointer may be in quotes, or shortened."""
        name = printed.strip("`'\"[]()<>.,: ").lower()
        pointers = self._pointers_starting_with(name)
        if len(pointers) > 1:
            raise PeerError(f"{len(pointers)} pointers begin with {name}.", hint="Give all of it.")
        output = self.read(pointers[0]) if pointers else None
        if not output:
            hint = "Output is kept for seven days, on the machine that made it. Run the command again."
            raise PeerError(f"No output is kept under {printed[:40]}.", hint=hint)
        return pointers[0], output

    def _pointers_starting_with(self, start: str) -> list[str]:
        if not _POINTER.fullmatch(start):
            return []
        if len(start) == POINTER_LENGTH:
            return [start]
        return [path.name for path in self.folder.glob(f"{start}*") if _POINTER.fullmatch(path.name)]

    def read(self, pointer: str) -> CachedOutput | None:
        """Return an output, or None if it is missing, damaged or expired."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            path = self.folder / pointer
            if time.time() - path.stat().st_mtime < KEPT_SECONDS:
                return msgspec.msgpack.decode(path.read_bytes(), type=CachedOutput)
        return None

    def mark_expanded(self, pointer: str) -> bool:
        """Note that an output was expanded, and return whether this is the first time."""
        try:
            (self.folder / f"{pointer}.expanded").touch(mode=0o600, exist_ok=False)
        except OSError:
            return False
        return True

    def expire(self) -> None:
        """Delete the outputs that are too old, and the oldest of the others if the cache is too large."""
        expired_before = time.time() - KEPT_SECONDS
        files = [(path.stat(), path) for path in self.folder.glob("*")]
        size = 0
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            size += status.st_size
            if size > MAX_BYTES or status.st_mtime <= expired_before:
                path.unlink(missing_ok=True)

    def keep_only(self, may_stay: Callable[[CachedOutput, int], bool]) -> None:
        """Delete the other outputs. `may_stay` also gets the time at which each was stored, in Unix milliseconds.

        One that cannot be read cannot be checked, so it is deleted too.
        """
        for path in list(self.folder.glob("*")):
            if path.suffix:  # an empty marker from `mark_expanded`
                continue
            output = self.read(path.name)
            if not output or not may_stay(output, int(path.stat().st_mtime * 1000)):
                path.unlink(missing_ok=True)
