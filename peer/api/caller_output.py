"""Writing a caller's file, or its standard output, from an operation."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from crdt.errors import BadArguments, PeerError
from peer.api.call import Call, Face
from peer.api.caller_files import STDIO


def file_of(call: Call, failure: str) -> Callable[..., Awaitable[Any]]:
    """Return what runs one of `CallerFile`'s actions, and raises when that fails."""
    file = call.file()

    async def do(action: str, *values: object) -> Any:
        cause, result = await file(action, *values)
        if cause:
            raise PeerError(f"{failure}: {cause}.")
        return result

    return do


def destination(call: Call, given: str, suffixes: tuple[str, ...] = ()) -> Path:
    if call.face is not Face.CLI or not call.cwd:
        raise PeerError("Files are written only from the command line.")
    path = call.path(given)
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))  # here it would be the background peer's
    if given == "-" or "\0" in given or descriptor or path.is_char_device():
        raise BadArguments(f"{given} is not a file.", hint="Name a file to write.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise BadArguments(f"{given} does not end in {suffixes[0]}.")
    return path.resolve()


@asynccontextmanager
async def written(
    call: Call, path: Path | str, *, replace: bool = True, private: bool = True
) -> AsyncIterator[Callable[[bytes], Awaitable[None]]]:
    """Give what writes a block. A file appears only once it is whole, and only where the caller itself may write."""
    if isinstance(path, Path) and (path.is_dir() or not path.parent.is_dir()):
        raise PeerError(f"{path} is a folder." if path.is_dir() else f"There is no folder {path.parent}.")
    do = file_of(call, f"{'Standard output' if path == STDIO else path} could not be written")
    await do("create", str(path), "", replace, private)
    try:
        yield lambda block: do("write", block)
    except Exception:
        await do("close")
        raise
    await do("finish")
