"""The caller's terminal, as a running operation uses it. Only what the person chose, their editor, is ever run."""

import os
import sys

from cli.client import write

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from peer.api.caller_files import CallerFile


class Terminal:
    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._file: CallerFile | None = None

    def clear(self) -> None:
        if self._bars:
            self._bars.stop()
            self._bars, self._tasks = None, {}

    def close(self) -> None:
        self.clear()
        if self._file:
            self._file.close()

    def err(self, data: bytes) -> None:
        self.clear()
        write(2, data)

    def progress(self, label: str, done: int, total: int) -> None:
        if not self._bars:
            from rich.console import Console
            from rich.progress import Progress

            self._bars = Progress(console=Console(stderr=True, markup=False), transient=True, refresh_per_second=5)
            self._bars.start()
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(label)
        self._bars.update(self._tasks[label], completed=done, total=total or None)

    def ask(self, question: str, secret: bool) -> str:
        from getpass import getpass

        self.clear()
        if secret:
            return getpass(question)
        write(2, question.encode())
        return sys.stdin.buffer.readline().decode(errors="replace").rstrip("\r\n")

    def read(self, limit: int) -> bytes:
        return sys.stdin.buffer.read(limit + 1)

    def file(self, action: str, *values: object) -> tuple[str, object]:
        from peer.api.caller_files import CallerFile

        self._file = self._file or CallerFile(stdio=True)
        return self._file.do(action, *values)

    def edit(self, text: str) -> bytes | bool:
        """Return the edited file, or False when the editor failed."""
        import shlex
        import subprocess
        import tempfile
        from pathlib import Path

        editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "note.md")
            path.write_bytes(text.encode())
            return subprocess.run([*editor, path]).returncode == 0 and path.read_bytes()


TERMINAL = Terminal()
