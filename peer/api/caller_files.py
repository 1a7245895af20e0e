"""One large file of a caller, read or written a block at a time.

A command line does this in its own process, so that its sandbox and its permissions decide, and not the peer's.
"""

import os
import stat
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

STDIO = "-"
BLOCK = 1 << 20


class CallerFile:
    def __init__(self, *, stdio: bool = False) -> None:
        self._stdio = stdio
        self._file: IO[bytes]
        self._target: Path | None = None

    def do(self, action: str, *values: Any) -> tuple[str, Any]:
        """Return why an action failed, or else its result."""
        try:
            return "", getattr(self, action)(*values)
        except BrokenPipeError:
            raise  # the reader has had enough, and the command ends in silence
        except (OSError, ValueError) as error:
            return getattr(error, "strerror", None) or str(error), None

    def open(self, path: str) -> int:
        """Return the size, where that is known."""
        if path == STDIO and self._stdio and sys.stdin:
            self._file = sys.stdin.buffer
            return 0
        if not stat.S_ISREG((status := Path(path).stat()).st_mode):
            raise OSError("it is not a file")
        self._file = Path(path).open("rb")  # noqa: SIM115
        return status.st_size

    def read(self) -> bytes:
        return self._file.read(BLOCK)

    def create(self, path: str, name: str, force: bool, private: bool = False) -> str:
        """Start a file at a path, or under a name in a folder, and return where it will be once it is finished."""
        if path == STDIO and self._stdio:
            self._file = sys.stdout.buffer
            return path
        target = Path(path, name) if path.endswith("/") or Path(path).is_dir() else Path(path)
        if os.path.lexists(target) and not (force and target.is_file()):
            raise OSError(f"{target} exists already" + ", and only --force replaces it" * target.is_file())
        target.parent.mkdir(parents=True, exist_ok=True)
        self._aside = tempfile.TemporaryDirectory(dir=target.parent, prefix=".peer-")
        self._file, self._target = Path(self._aside.name, target.name).open("wb"), target  # noqa: SIM115
        if private:
            os.fchmod(self._file.fileno(), 0o600)
        return str(target)

    def write(self, block: bytes) -> None:
        self._file.write(block)

    def finish(self) -> None:
        self._file.flush()
        if self._target:
            os.fsync(self._file.fileno())
            self._file.close()
            Path(self._file.name).replace(self._target)
        self.close()

    def close(self) -> None:
        """Take away a file that was not finished."""
        if self._target:
            self._aside.cleanup()
