"""The workers that read transcripts. With both kinds, a new line never waits behind a large import."""

import asyncio
import sys
from collections.abc import AsyncGenerator
from contextlib import suppress
from pathlib import Path

import msgspec

from peer.capture.reading import Batch, ReadResult, read_batch
from peer.capture.worker_process import LENGTH_BYTES, framed

IDLE_SECONDS = 5
READ_AHEAD = 4 << 20


class WorkerDied(Exception):
    """The worker's process ended in the middle of a batch."""


class Worker:
    """Reads in a thread. Hold `lock` for the length of a batch."""

    def __init__(self, log: Path) -> None:
        self.log = log
        self.lock = asyncio.Lock()

    async def read(self, batch: Batch) -> AsyncGenerator[list[ReadResult]]:
        groups = read_batch(batch, self.log)
        while group := await asyncio.to_thread(lambda: next(groups, None)):
            yield group


class ProcessWorker(Worker):
    """Reads in a process, which starts when it is needed and exits when it is idle, to give its memory back."""

    _process: asyncio.subprocess.Process | None = None
    _idle_timer: asyncio.TimerHandle | None = None

    async def read(self, batch: Batch) -> AsyncGenerator[list[ReadResult]]:
        if self._idle_timer:
            self._idle_timer.cancel()
        if not self._process or self._process.returncode is not None:
            command = sys.executable, "-EPm", "peer.capture.worker_process", self.log
            pipe = asyncio.subprocess.PIPE
            self._process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, limit=READ_AHEAD)
        requests = self._process.stdin
        results = self._process.stdout
        assert requests and results
        try:
            requests.write(framed(batch))
            while True:
                length = int.from_bytes(await results.readexactly(LENGTH_BYTES))
                group = msgspec.msgpack.decode(await results.readexactly(length), type=list[ReadResult])
                if not group:
                    break
                yield group
        except BaseException as error:  # the process has read ahead of what was committed, so it cannot go on
            await self.close()
            if isinstance(error, asyncio.IncompleteReadError):
                raise WorkerDied from error
            raise
        self._idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._let_exit)

    async def close(self) -> None:
        process = self._process
        self._process = None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()

    def _let_exit(self) -> None:
        process = self._process
        self._process = None
        if process and process.stdin:
            process.stdin.close()
