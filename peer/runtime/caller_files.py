"""Reading or writing a caller's file from an operation, a block at a time.

For a command line, `CallerFile` runs in the caller's own process, so that its sandbox and its permissions apply and
not the background peer's. An operation reaches it through `Call.file`. Work on whole folders is a function marked
`@runs_as_caller`, which the operation runs with `as_caller`.
"""

import os
import stat
import sys
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Any, Literal, ParamSpec, TypeVar, cast

from crdt.errors import PeerError

STDIO = "-"  # the path that stands for standard input or output
BLOCK = 1 << 20
FOLDERS = "folder", "empty folder"  # among the answers of `kind_of`

FileActions = Callable[..., Awaitable[tuple[str, Any]]]  # runs `CallerFile.do`, wherever the file is
P = ParamSpec("P")
T = TypeVar("T")

_caller_functions: dict[tuple[str, str], Callable[..., Any]] = {}  # by module and name


def runs_as_caller(function: Callable[P, T]) -> Callable[P, T]:
    """Let `as_caller` run a function. It may take and return only built-in types, which the socket can carry."""
    _caller_functions[function.__module__, function.__name__] = function
    return function


class CallerFile:
    """One open file. Each method is an action that `do` runs by name."""

    def __init__(self, *, stdio: bool = False) -> None:
        self._allows_stdio = stdio
        self._file: IO[bytes]
        self._target: Path | None = None  # where a file that is being written will end up

    def do(self, action: str, *values: Any) -> tuple[str, Any]:
        """Run an action, and return why it failed (empty if it did not) and its result."""
        try:
            return "", getattr(self, action)(*values)
        except BrokenPipeError:
            raise  # the reader of standard output has left, so the command ends without a message
        except (OSError, ValueError) as error:
            return getattr(error, "strerror", None) or str(error), None

    def run(self, module: str, name: str, arguments: tuple[Any, ...]) -> tuple[tuple[str, str] | None, Any]:
        """Run a function that is marked `@runs_as_caller`. Return its error's message and hint, or else its result."""
        import_module(module)
        try:
            return None, _caller_functions[module, name](*arguments)
        except PeerError as error:
            return (str(error), error.hint), None
        except OSError as error:
            return (f"{error.filename or arguments[0]} cannot be used: {error.strerror}.", ""), None

    def open(self, path: str) -> int:
        """Open a file for reading, and return its size, or 0 for standard input."""
        if path == STDIO and self._allows_stdio and sys.stdin:
            self._file = sys.stdin.buffer
            return 0
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):
            raise OSError("it is not a file")
        self._file = Path(path).open("rb")  # noqa: SIM115
        return status.st_size

    def read(self) -> bytes:
        return self._file.read(BLOCK)

    def create(self, path: str, name: str, force: bool, private: bool = False) -> str:
        """Start writing a file, and return the path at which `finish` will put it. `name` is used in a folder."""
        if path == STDIO and self._allows_stdio:
            self._file = sys.stdout.buffer
            return path
        target = Path(path, name) if path.endswith("/") or Path(path).is_dir() else Path(path)
        if target.is_file():
            if not force:
                raise OSError(f"{target} exists already, and only --force replaces it")
        elif os.path.lexists(target):
            raise OSError(f"{target} exists already")
        target.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._begin(target).open("wb")
        if private:
            os.fchmod(self._file.fileno(), 0o600)
        return str(target)

    def create_folder(self, path: str) -> None:
        """Start writing a private folder, which `finish_folder` will put at the path."""
        self._begin(Path(path)).mkdir(0o700)

    def _begin(self, target: Path) -> Path:
        """Return a temporary path beside a target, at which to write what will take the target's place."""
        self._temporary = tempfile.TemporaryDirectory(dir=target.parent, prefix=".peer-")
        self._target = target
        self._draft = Path(self._temporary.name, target.name)
        return self._draft

    def append(self, pieces: list[tuple[str, bytes]]) -> None:
        """Add bytes to files in the folder that is being written. Each file is named by its path inside that."""
        for name, data in pieces:
            path = self._draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(data)

    def finish_folder(self) -> None:
        assert self._target
        self._draft.replace(self._target)
        self.close()

    def write(self, block: bytes) -> None:
        self._file.write(block)

    def finish(self) -> None:
        """Move the written file into place."""
        self._file.flush()
        if self._target:
            os.fsync(self._file.fileno())
            self._file.close()
            self._draft.replace(self._target)
        self.close()

    def close(self) -> None:
        """Delete a file or folder that was created but not finished."""
        if self._target:
            self._temporary.cleanup()


def own_files() -> FileActions:
    """Return the way to reach files with this process's own permissions."""
    import asyncio  # a command line loads this module too, and has no event loop

    do = CallerFile().do
    return lambda *values: asyncio.to_thread(do, *values)


def raising_on_failure(file: FileActions, message: str) -> Callable[..., Awaitable[Any]]:
    """Return a function that runs one of a file's actions, and raises `message` with the cause if it fails."""

    async def do(action: str, *values: object) -> Any:
        cause, result = await file(action, *values)
        if cause:
            raise PeerError(f"{message}: {cause}.")
        return result

    return do


async def as_caller(file: FileActions, function: Callable[P, T], *arguments: P.args, **_: P.kwargs) -> T:
    """Run a function with the caller's view of the files and the caller's permissions, and return its result."""
    do = raising_on_failure(file, "The files cannot be used")
    error, result = await do("run", function.__module__, function.__name__, arguments)
    if error:
        message, hint = error
        raise PeerError(message, hint=hint)
    return cast(T, result)


@runs_as_caller
def kind_of(path: str) -> Literal["nothing", "file", "folder", "empty folder", "other"]:
    """Say what is at a path."""
    if Path(path).is_dir():
        with suppress(PermissionError):
            if not any(Path(path).iterdir()):
                return "empty folder"
        return "folder"
    if Path(path).is_file():
        return "file"
    return "other" if os.path.lexists(path) else "nothing"


@runs_as_caller
def identities(paths: list[str]) -> list[tuple[int, int] | None]:
    """Return the device and inode of each file or folder, or None for one that cannot be opened for reading."""
    return list(map(_identity, paths))


def _identity(path: str) -> tuple[int, int] | None:
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    status = os.fstat(descriptor)
    os.close(descriptor)
    return status.st_dev, status.st_ino


@runs_as_caller
def _identities_without_opening(paths: list[str]) -> list[tuple[int, int] | None]:
    """Answer as `identities` does. Opening and closing a database's file would drop this process's locks on it."""
    statuses = (Path(path).stat() if os.access(path, os.R_OK) else None for path in paths)
    return [(status.st_dev, status.st_ino) if status else None for status in statuses]


async def unshared(file: FileActions, paths: list[str]) -> list[str]:
    """Return the paths that do not open the same thing for the caller and for this process, as under a sandbox."""
    theirs = await as_caller(file, identities, paths)
    ours = await as_caller(own_files(), _identities_without_opening, paths)
    return [path for path, their, our in zip(paths, theirs, ours, strict=True) if their != our]


@asynccontextmanager
async def writing_folder(
    file: FileActions, path: Path
) -> AsyncIterator[Callable[[list[tuple[str, bytes]]], Awaitable[None]]]:
    """Yield a function that appends to files in a new folder. The folder appears at its path only once it is whole."""
    do = raising_on_failure(file, f"{path} could not be written")
    await do("create_folder", str(path))
    try:
        yield lambda pieces: do("append", pieces)
        await do("finish_folder")
    except Exception:
        await do("close")
        raise


@asynccontextmanager
async def writing(
    file: FileActions, path: Path | str, *, replace: bool = True, private: bool = True
) -> AsyncIterator[Callable[[bytes], Awaitable[None]]]:
    """Yield a function that writes one block. The file appears at its path only once it is whole."""
    if isinstance(path, Path):
        if await as_caller(file, kind_of, str(path)) in FOLDERS:
            raise PeerError(f"{path} is a folder.")
        if await as_caller(file, kind_of, str(path.parent)) not in FOLDERS:
            raise PeerError(f"There is no folder {path.parent}.")
    name = "Standard output" if path == STDIO else path
    do = raising_on_failure(file, f"{name} could not be written")
    await do("create", str(path), "", replace, private)
    try:
        yield lambda block: do("write", block)
    except Exception:
        await do("close")
        raise
    await do("finish")
