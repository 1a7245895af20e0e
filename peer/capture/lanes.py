"""Where reading happens. A new line never waits behind an import, and neither holds up the event loop."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

import msgspec

from peer.capture.reading import Batch, Step, read_batch
from peer.capture.worker import LENGTH, framed

IDLE_SECONDS = 5
READ_AHEAD = 4 << 20


class WorkerDied(Exception):
    pass


class Lane:
    """Reads in a thread. Hold `lock` for the length of a batch."""

    def __init__(self, log: Path) -> None:
        self.log, self.lock = log, asyncio.Lock()

    async def read(self, batch: Batch) -> AsyncGenerator[list[Step]]:
        groups = read_batch(batch, self.log)
        while group := await asyncio.to_thread(lambda: next(groups, None)):
            yield group


class BulkLane(Lane):
    """Reads in a process, which is started when needed and gives its memory back soon after."""

    _process: asyncio.subprocess.Process | None = None
    _idle: asyncio.TimerHandle | None = None

    async def read(self, batch: Batch) -> AsyncGenerator[list[Step]]:
        if self._idle:
            self._idle.cancel()
        if not self._process or self._process.returncode is not None:
            command, pipe = (sys.executable, "-EPm", "peer.capture.worker", self.log), asyncio.subprocess.PIPE
            self._process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=READ_AHEAD)
        jobs, steps = self._process.stdin, self._process.stdout
        assert jobs and steps
        try:
            jobs.write(framed(batch))
            while True:
                data = await steps.readexactly(int.from_bytes(await steps.readexactly(LENGTH)))
                if not (group := msgspec.msgpack.decode(data, type=list[Step])):
                    break
                yield group
        except BaseException as error:  # it has read ahead of what was committed
            await self.close()
            if isinstance(error, asyncio.IncompleteReadError):
                raise WorkerDied from error
            raise
        self._idle = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire)

    async def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    def _retire(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()
