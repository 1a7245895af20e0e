"""What a running operation can ask of its caller's process. The only program that it can start is the editor."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from rich.progress import Progress, TaskID

    from peer.runtime.caller_files import CallerFile


class Terminal:
    """The caller's terminal and files. A message from `cli.running.TerminalCall` names the method to call."""

    def __init__(self, write_error: "Callable[[bytes], None]") -> None:
        self._write_error = write_error
        self._bars: Progress | None = None
        self._tasks: dict[str, TaskID] = {}
        self._file: CallerFile | None = None

    def clear(self) -> None:
        """Remove the progress bars, so that something else can be printed."""
        if self._bars:
            self._bars.stop()
            self._bars = None
            self._tasks = {}

    def close(self) -> None:
        self.clear()
        if self._file:
            self._file.close()

    def err(self, data: bytes) -> None:
        self.clear()
        self._write_error(data)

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
        self._write_error(question.encode())
        return sys.stdin.buffer.readline().decode(errors="replace").rstrip("\r\n")

    def read(self, limit: int) -> bytes:
        """Return standard input, with one byte more than the limit if it is too long."""
        return sys.stdin.buffer.read(limit + 1)

    def file(self, action: str, *values: object) -> tuple[str, object]:
        from peer.runtime.caller_files import CallerFile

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
            if subprocess.run([*editor, path]).returncode:
                return False
            return path.read_bytes()
