"""Keeping an import to what its caller may read. The background peer does the reading, and may see more, or less."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from crdt.errors import PeerError
from peer.features.importing import deja, memoryhub
from peer.features.importing.gstack_folders import gstack_files, gstack_projects
from peer.runtime.caller_files import FOLDERS, FileActions, as_caller, kind_of, raising_on_failure, unshared


@asynccontextmanager
async def callers_source(files: FileActions, source: Path) -> AsyncIterator[Path]:
    """Yield a path at which this process finds what the caller finds at `source`. For a file it may be a copy."""
    if not await unshared(files, [str(source)]):
        yield source
        return
    if await as_caller(files, kind_of, str(source)) in FOLDERS:
        raise _not_shared(str(source))
    do = raising_on_failure(files, f"{source} cannot be read")
    await do("open", str(source))
    with tempfile.TemporaryDirectory(prefix="peer-import-") as folder:
        copy = Path(folder, *source.parts[1:])  # the folders' names help to tell whose transcript it is
        copy.parent.mkdir(parents=True, exist_ok=True)
        with copy.open("wb") as file:
            while block := await do("read"):
                await asyncio.to_thread(file.write, block)
        yield copy


async def require_shared_contents(files: FileActions, folder: Path, format: str) -> None:
    """Raise unless the caller can read every file that the import of a folder would."""
    paths = await asyncio.to_thread(_contents, folder, format)
    if hidden := await unshared(files, list(map(str, paths))):
        raise _not_shared(hidden[0])


def _contents(folder: Path, format: str) -> list[Path]:
    if format == "deja":
        return list(folder.glob(deja.BATCHES))
    if format == "gstack":
        return [path for project in gstack_projects(folder) for path in gstack_files(Path(project))]
    return list((memoryhub.hub_at(folder) or folder).rglob("*"))


def _not_shared(path: str) -> PeerError:
    hint = "Run the command outside the sandbox, or copy the folder to where both can read it."
    return PeerError(f"{path} cannot be read both from here and by the background peer.", hint=hint)
