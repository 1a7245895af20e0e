"""Bringing transcripts into the log: which files need reading, which worker reads them, and committing the results."""

import asyncio
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from crdt.sessions import session_subject
from peer.agents.kit.cursor import Cursor
from peer.capture.commit import Commit, Postponed
from peer.capture.discovery import MODIFIED_TIME, SIZE, TranscriptFile
from peer.capture.reading import Batch, ReadJob, ReadResult
from peer.capture.state import CURSORS, GENERATIONS, PROJECTS, STREAMS, stream_key
from peer.capture.unmasking import Unmasker, is_masked
from peer.capture.upgrade import reclaim, upgrade
from peer.capture.workers import ProcessWorker, Worker, WorkerDied
from peer.memory.capture_settings import CaptureSettings
from peer.memory.redaction.redactor import redactor_for
from peer.runtime.machine import Machine

THREAD_BATCH_BYTES = 2 << 20
PROCESS_BATCH_BYTES = 16 << 20
MAX_PROCESSES = 3  # the index cannot keep up with more, and each costs 50 MB
FILE_COST = 16 << 10  # opening a file takes about as long as reading this many bytes
CHECKS_BETWEEN_PAUSES = 20


@dataclass(frozen=True)
class _PendingRead:
    job: ReadJob
    cost: int  # about how many bytes the reading goes through
    size: int
    modified: int
    allowed_again: list[str]  # sessions that were forgotten, and no longer are


class Ingester:
    """Reads a few small changes in a thread and the rest in processes. No file is read by two workers at once."""

    def __init__(self, machine: Machine, on_new_project: Callable[[], None]) -> None:
        self.machine = machine
        self.unread_bytes: dict[str, int] = {}  # by file key
        self._on_new_project = on_new_project
        self._thread = Worker(machine.log_path)
        self._processes = [ProcessWorker(machine.log_path) for _ in range(min(os.cpu_count() or 1, MAX_PROCESSES))]
        self._being_read: dict[str, asyncio.Event] = {}  # by file key; each is set when its reading ends
        self._upgrading = asyncio.Lock()
        self._projects = set(PROJECTS.all(machine))

    async def close(self) -> None:
        for worker in self._processes:
            await worker.close()

    async def ingest(self, files: Collection[TranscriptFile]) -> None:
        """Return once all that these files held at the call is in the log. The newest are read first."""
        async with self._upgrading:
            await upgrade(self.machine)
            await reclaim(self.machine)
        projects_before = len(self._projects)
        postponed: set[TranscriptFile] = set()
        await self._read_files(files, postponed)
        if postponed:
            for reading in set(self._being_read.values()):
                await reading.wait()
            await self._read_files(postponed, None)
        for file in files:
            if file.format.spool:
                self._delete_if_read(file)
        if len(self._projects) > projects_before:
            self._on_new_project()

    async def _read_files(self, files: Collection[TranscriptFile], postponed: Postponed) -> None:
        reads = await self._pending_reads(files, self._settings())
        reads.sort(key=lambda read: read.modified, reverse=True)
        for read in reads:
            self.unread_bytes.setdefault(read.job.key, read.cost)
        small = [read for read in reads if read.cost < THREAD_BATCH_BYTES]
        thread_batch = next(_batches(small, THREAD_BATCH_BYTES), [])
        in_thread = {read.job.key for read in thread_batch}
        # The processes share this iterator, so whichever is free gets the next batch.
        process_batches = _batches([read for read in reads if read.job.key not in in_thread], PROCESS_BATCH_BYTES)
        try:
            await asyncio.gather(
                *(self._read_batches(worker, process_batches, postponed) for worker in self._processes),
                self._read_batches(self._thread, [thread_batch], postponed),
            )
        finally:
            for read in reads:
                self.unread_bytes.pop(read.job.key, None)

    def _delete_if_read(self, file: TranscriptFile) -> None:
        """Delete a spooled copy once it, or a later copy, has been read. Such a copy is not redacted."""
        cursor = CURSORS.get(self.machine, file.key)
        stamp = file.stamp()
        if not (cursor and cursor.stamp and stamp):
            return
        if stamp == cursor.stamp or stamp[MODIFIED_TIME] < cursor.stamp[MODIFIED_TIME]:
            with suppress(OSError):  # the next scan tries again
                Path(file.path).unlink()

    def _settings(self) -> CaptureSettings:
        """Return the settings. Raise if they are broken, since capture without them could store what they keep out."""
        settings = self.machine.settings(CaptureSettings)
        redactor_for(settings.redact)
        return settings

    async def _pending_reads(self, files: Iterable[TranscriptFile], settings: CaptureSettings) -> list[_PendingRead]:
        """Return what needs reading. Of several copies of one transcript, only the one written last is read."""
        exclusions = settings.exclusions_checksum
        unmasker = Unmasker(self.machine.replica.fingerprints)
        reads: dict[str, _PendingRead] = {}
        for number, file in enumerate(files, 1):
            if read := self._pending_read(file, exclusions, unmasker):
                other = reads.get(file.key)
                if not other or read.modified >= other.modified:
                    reads[file.key] = read
            if number % CHECKS_BETWEEN_PAUSES == 0:
                await asyncio.sleep(0)
        return list(reads.values())

    def _pending_read(self, file: TranscriptFile, exclusions: int, unmasker: Unmasker) -> _PendingRead | None:
        stamp = file.stamp()
        if not stamp:  # a missing file never means "forget"
            return None
        cursor = self._cursor_of(file, unmasker)
        if cursor.path != file.path:  # the file was moved or copied
            other = TranscriptFile(file.agent, file.store, file.number, cursor.path).stamp()
            if other and other[MODIFIED_TIME] >= stamp[MODIFIED_TIME]:
                return None
        allowed_again = self._sessions_allowed_again(file)
        if allowed_again or cursor.excluded_by not in (0, exclusions):
            cursor.start_over()
        elif cursor.stamp == stamp and cursor.path == file.path:
            return None
        cost = FILE_COST + file.format.cost(stamp[SIZE], cursor)
        return _PendingRead(ReadJob(file.key, file, cursor), cost, stamp[SIZE], stamp[MODIFIED_TIME], allowed_again)

    def _cursor_of(self, file: TranscriptFile, unmasker: Unmasker) -> Cursor:
        """Return a file's stored cursor with its real names, or a new cursor."""
        cursor = CURSORS.get(self.machine, file.key) or Cursor(file.agent, file.store, file.path)
        cursor.agent = file.agent
        cursor.store = file.store
        cursor.path = file.path if unmasker.is_mask_of(cursor.path, file.path) else unmasker.path(cursor.path)
        return cursor

    def _sessions_allowed_again(self, file: TranscriptFile) -> list[str]:
        replica = self.machine.replica
        if not replica.erasers.by_subject:  # nothing was ever forgotten
            return []
        sessions = []
        for session, stored in self._generations(file.key).items():
            current = replica.generation(session_subject(file.agent, session))
            if current is not None and current != stored and not is_masked(session):
                sessions.append(session)
        return sessions

    def _generations(self, file_key: str) -> dict[str, int]:
        return GENERATIONS.get(self.machine, file_key) or {}

    async def _read_batches(self, worker: Worker, batches: Iterable[list[_PendingRead]], postponed: Postponed) -> None:
        for batch in batches:
            await self._claim_and_read(worker, [read.job.file for read in batch], postponed)

    async def _claim_and_read(self, worker: Worker, files: list[TranscriptFile], postponed: Postponed) -> None:
        """Read each file once. If another worker is reading one, wait for that to end and then check it again."""
        while files:
            async with worker.lock:
                busy = {file: self._being_read[file.key] for file in files if file.key in self._being_read}
                claimed = {file.key: file for file in files if file not in busy}
                done = asyncio.Event()
                self._being_read |= dict.fromkeys(claimed, done)
                try:
                    await self._read_claimed(worker, list(claimed.values()), postponed)
                finally:
                    for key in claimed:
                        del self._being_read[key]
                        self.unread_bytes.pop(key, None)
                    done.set()
            for other_done in busy.values():
                await other_done.wait()
            files = list(busy)

    async def _read_claimed(
        self, worker: Worker, files: list[TranscriptFile], postponed: Postponed, *, last_try: bool = False
    ) -> None:
        settings = self._settings()
        reads = await self._pending_reads(files, settings)
        if not reads:
            return
        for read in reads:
            if read.allowed_again:
                await self._reset_allowed_sessions(read)
        reads_by_key = {read.job.key: read for read in reads}
        outdated: set[TranscriptFile] = set()
        batch = Batch([read.job for read in reads], settings, self.machine.replica.fingerprints)
        try:
            async with aclosing(worker.read(batch)) as groups:
                async for group in groups:
                    await self._commit(group, reads_by_key, postponed, outdated)
        except WorkerDied:
            if last_try:
                await self._give_up(reads[0].job)
                return
            for read in reads:  # singly, to find the file at fault
                await self._read_claimed(worker, [read.job.file], postponed, last_try=True)
        if outdated:
            await self._read_claimed(worker, list(outdated), postponed, last_try=last_try)

    async def _reset_allowed_sessions(self, read: _PendingRead) -> None:
        """Drop what is known of the sessions that are allowed again, so that they are stored from their start."""
        replica, key = self.machine.replica, read.job.key
        generations = self._generations(key)
        for session in read.allowed_again:
            generations.pop(session, None)
        local = {
            **STREAMS.rows(replica, {stream_key(key, session): None for session in read.allowed_again}),
            **GENERATIONS.rows(replica, {key: generations}),
            **CURSORS.rows(replica, {key: read.job.cursor}),
        }
        await self.machine.log.append(local=local)

    async def _give_up(self, job: ReadJob) -> None:
        cursor = CURSORS.get(self.machine, job.key) or job.cursor
        cursor.problem = "the process that read it died"  # perhaps killed from outside, so the stamp stays unset
        await CURSORS.put(self.machine, job.key, cursor)

    async def _commit(
        self,
        group: list[ReadResult],
        reads: dict[str, _PendingRead],
        postponed: Postponed,
        outdated: set[TranscriptFile],
    ) -> None:
        results = [(reads[result.key].job.file, result) for result in group]
        commit = Commit(self.machine, postponed, outdated, are_others_unread=len(self.unread_bytes) > 1)
        await commit.write(results, known_projects=self._projects)
        self._projects |= commit.projects
        for result in group:
            if result.key in self.unread_bytes:
                self.unread_bytes[result.key] = 0 if result.last else max(reads[result.key].size - result.offset, 0)


def _batches(reads: list[_PendingRead], max_cost: int) -> Iterator[list[_PendingRead]]:
    batch: list[_PendingRead] = []
    cost = 0
    for read in reads:
        if batch and cost + read.cost > max_cost:
            yield batch
            batch = []
            cost = 0
        batch.append(read)
        cost += read.cost
    if batch:
        yield batch
