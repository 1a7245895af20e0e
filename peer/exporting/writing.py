"""Long outputs, written a step at a time off the event loop, so that they can be interrupted and leave no half file."""

import asyncio
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, TypeVar

from crdt.errors import BadArguments, PeerError
from index.scope import Scope
from peer.api.call import Call, Face
from peer.exporting.selection import Selection
from peer.indexing.service import Indexing

STEP_SECONDS = 0.1
T = TypeVar("T")


async def in_steps(work: Iterator[T], most: int | None = None) -> AsyncIterator[list[T]]:
    """Yield what slow work has given in each short while. None of it runs while the caller has the turn."""

    def step() -> list[T]:
        given, until = [], time.monotonic() + STEP_SECONDS
        for one in islice(work, most):
            given.append(one)
            if time.monotonic() > until:
                break
        return given

    while True:
        running = asyncio.ensure_future(asyncio.to_thread(step))
        try:
            given = await asyncio.shield(running)
        finally:
            await asyncio.wait([running])  # the caller is about to close what the thread uses
        if not given:
            return
        yield given


@asynccontextmanager
async def selected(call: Call, scope: Scope) -> AsyncIterator[Selection]:
    indexing = call.machine.service(Indexing)
    with closing(Selection(call.machine, await indexing.index(), scope)) as selection:
        await indexing.read(selection.choose)
        yield selection


def destination(call: Call, given: str, suffixes: tuple[str, ...] = ()) -> Path:
    if call.face is not Face.CLI or not call.cwd:
        raise PeerError("Files are written only from the command line.")
    path = call.path(given)
    # The background peer writes it, and its standard output is not the caller's.
    if given == "-" or str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or path.is_char_device():
        raise BadArguments(f"{given} is not a file.", hint="Name a file to write.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise BadArguments(f"{given} does not end in {suffixes[0]}.")
    return path.resolve()


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PeerError(f"{path} could not be written: {error.strerror}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Give a private file that takes the path's place once it is whole."""
    with explained(path), tempfile.NamedTemporaryFile(dir=path.parent, prefix=".peer-", delete=False) as aside:
        try:
            yield aside
            aside.flush()
            os.fsync(aside.fileno())
            Path(aside.name).replace(path)
        finally:
            Path(aside.name).unlink(missing_ok=True)
