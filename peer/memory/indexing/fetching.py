"""Fetching models in the background. After a failure, a model is not tried again for an hour unless someone asks."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from index.models.files import prepared_folder
from index.models.library import Models
from index.reader.index import Index
from peer.runtime.files import write_atomically

FAILURES = "model-failures.json"
RETRY_SECONDS = 3600
TIMEOUT_SECONDS = 1800
# Without these, the hub's library sends the person's token and names the coding agent that it runs under.
ANONYMOUS = {"HF_HUB_DISABLE_IMPLICIT_TOKEN": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
IDENTIFYING = "HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_USER_AGENT_ORIGIN"


class Failure(msgspec.Struct):
    time: float
    cause: str


class Fetcher:
    def __init__(self, folder: Path, on_fetched: Callable[[], None]) -> None:
        self.path = folder / FAILURES
        self._on_fetched = on_fetched
        self._lock = asyncio.Lock()

    def failures(self) -> dict[str, Failure]:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self.path.read_bytes(), type=dict[str, Failure])
        return {}

    def is_due(self, models: Models, index: Index) -> bool:
        """Return whether a missing model should be fetched now. None is, until there is text to search."""
        if self._lock.locked() or not models.enabled or not index.db.execute("SELECT 1 FROM passages").fetchone():
            return False
        now = time.time()
        failed_lately = {name for name, failure in self.failures().items() if abs(now - failure.time) < RETRY_SECONDS}
        return any(name not in failed_lately for name in models.missing())

    async def fetch(self, models: Models) -> list[str]:
        """Fetch the missing models, and return a line for each that failed."""
        async with self._lock:
            missing = models.missing()
            if not missing:
                return []
            failures = {}
            for name in missing:
                if cause := await _prepare(name):
                    failures[name] = Failure(time.time(), cause)
                else:
                    models.damaged.discard(name)
                    self._on_fetched()
            write_atomically(self.path, msgspec.json.encode(failures))
            return [f"Search works without the model {name}: {failure.cause}" for name, failure in failures.items()]


async def _prepare(name: str) -> str:
    """Fetch and convert a model in another process. Return why that failed, or an empty string."""
    command = "nice", sys.executable, "-EPm", "index.models.prepare", name, prepared_folder(name)
    environment = {variable: value for variable, value in os.environ.items() if variable not in IDENTIFYING}
    process = await asyncio.create_subprocess_exec(
        *command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment | ANONYMOUS
    )
    try:
        async with asyncio.timeout(TIMEOUT_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        return "its download did not end"
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode == 0:
        return ""
    return output.decode(errors="replace").strip() or "it could not be prepared"
