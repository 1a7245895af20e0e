"""Fetching models in the background, once, and not again and again where that fails."""

import asyncio
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from index.models.library import Models, prepared_folder
from index.reader import Index
from peer.files import write_atomically

FAILURES = "model-failures.json"
RETRY_SECONDS = 86_400
PATIENCE = 1800


class Failure(msgspec.Struct):
    time: float
    cause: str


class Fetcher:
    def __init__(self, folder: Path, on_arrival: Callable[[], None]) -> None:
        self.path, self.on_arrival = folder / FAILURES, on_arrival
        self._lock = asyncio.Lock()

    def failures(self) -> dict[str, Failure]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self.path.read_bytes(), type=dict[str, Failure])
        return {}

    def due(self, models: Models, index: Index) -> bool:
        """Nothing is fetched before there is something to rank."""
        if self._lock.locked() or not models.enabled or not index.db.execute("SELECT 1 FROM chunks").fetchone():
            return False
        recent = {name for name, failure in self.failures().items() if abs(time.time() - failure.time) < RETRY_SECONDS}
        return not recent.issuperset(models.missing())

    async def fetch(self, models: Models) -> list[str]:
        """Return a line for each model that could not be had."""
        async with self._lock:
            if not (missing := models.missing()):
                return []
            failures = {}
            for name in missing:
                if cause := await _prepare(name):
                    failures[name] = Failure(time.time(), cause)
                else:
                    models.damaged.discard(name)
                    self.on_arrival()
            write_atomically(self.path, msgspec.json.encode(failures))
            return [f"Search works without the model {name}: {one.cause}" for name, one in failures.items()]


async def _prepare(name: str) -> str:
    command = "nice", sys.executable, "-EPm", "index.models.prepare", name, prepared_folder(name)
    process = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    try:
        output, _ = await asyncio.wait_for(process.communicate(), PATIENCE)
    except TimeoutError:
        return "its download did not end"
    finally:
        if process.returncode is None:
            process.kill()
    return (output.decode(errors="replace").strip() or "it could not be prepared") if process.returncode else ""
