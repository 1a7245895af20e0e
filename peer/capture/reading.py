"""Reading transcripts into results that are ready to commit. This runs in a worker, and writes nothing itself."""

import logging
import sqlite3
import stat
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
import zstandard
from msgspec import Raw, Struct

from crdt.errors import Malformed, PeerError
from crdt.secrets import Fingerprint
from crdt.sessions import session_subject
from crdt.store import Store
from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import SHAPE_ERRORS
from peer.capture.discovery import MODE, TranscriptFile
from peer.capture.recording import Recording, SessionUpdate
from peer.capture.session_log import SessionLog, StoredSessionLog
from peer.memory.capture_settings import CaptureSettings

logger = logging.getLogger(__name__)

GROUP_BYTES = 1 << 20  # packed, in one commit
# A result counts as this many bytes beyond its chunks, so that results with little text are also committed soon.
FILE_END_BYTES = GROUP_BYTES // 128
MID_FILE_BYTES = GROUP_BYTES // 32
UNSAVED = msgspec.msgpack.encode(None)  # stands in a result whose cursor is not to be saved


class ReadJob(Struct):
    key: str
    file: TranscriptFile
    cursor: Cursor


class Batch(Struct):
    jobs: list[ReadJob]
    settings: CaptureSettings
    fingerprints: list[Fingerprint]  # of the forgotten secrets


class ReadResult(Struct):
    """What was read of a file up to a point from which reading can resume."""

    key: str
    updates: list[SessionUpdate]
    offset: int
    cursor: Raw  # encoded, as it stands after the updates
    last: bool = False  # the reading of this file has ended


def read_batch(batch: Batch, log: Path) -> Iterator[list[ReadResult]]:
    """Yield groups of results. Each group is committed whole, so an import that is cut short resumes after one."""
    with closing(Store.open(log)) as store:
        sessions = StoredSessionLog(store, batch.fingerprints)
        forgotten = sessions.forgotten_events
        group: list[ReadResult] = []
        size = 0
        for job in batch.jobs:
            for result in read_transcript(job, batch.settings, sessions, batch.fingerprints):
                for update in result.updates:  # a fork repeats the turns of the session that it came from
                    update.bodies = forgotten.filtered(session_subject(job.file.agent, update.session), update.bodies)
                group.append(result)
                size += sum(len(body) for update in result.updates for body in update.bodies)
                size += FILE_END_BYTES if result.last else MID_FILE_BYTES
                if size >= GROUP_BYTES:
                    yield group
                    group = []
                    size = 0
        if group:
            yield group


def read_transcript(
    job: ReadJob,
    settings: CaptureSettings,
    log: SessionLog,
    fingerprints: Sequence[Fingerprint] = (),
) -> Iterator[ReadResult]:
    """Read what is new in one file. An error is recorded as the cursor's problem, and stops no other file."""
    format = job.file.format
    cursor = job.cursor
    cursor.path = job.file.path
    cursor.problem = ""
    stamp = job.file.stamp()
    from_start = not cursor.offset
    out = Recording(job.key, format, cursor, settings, log, fingerprints)
    last_good_cursor = msgspec.msgpack.encode(cursor)
    try:
        if stamp and stat.S_IFMT(stamp[MODE]) not in (0, stat.S_IFREG):
            raise Malformed("not a regular file")
        for _ in format.read(cursor, out):
            updates = out.flush()
            if format.appends:
                last_good_cursor = msgspec.msgpack.encode(cursor)
                yield ReadResult(job.key, updates, cursor.offset, Raw(last_good_cursor))
            else:
                # A database's cursor is large, so it is saved only at the end. Reading a session again stores nothing.
                yield ReadResult(job.key, updates, cursor.offset, Raw(UNSAVED))
        if out.must_read_again and from_start and format.appends:
            cursor.start_over()
    except Exception as error:
        if format.appends:
            cursor = msgspec.msgpack.decode(last_good_cursor, type=Cursor)
        cursor.problem = _problem(error, cursor.path)
        if format.spool:  # the copy is about to be deleted, and a problem is shown only while its file is there
            cursor.skipped = {f"copy: {cursor.problem}": 1}
        if isinstance(error, sqlite3.OperationalError) and "locked" in str(error):
            stamp = ()  # so that it is tried again
    cursor.stamp = stamp
    yield ReadResult(job.key, [], cursor.offset, Raw(msgspec.msgpack.encode(cursor)), last=True)


def _problem(error: Exception, path: str) -> str:
    """Describe why a reading failed. A parser's own message is left out, since it may quote the file."""
    match error:
        case OSError():
            return error.strerror or "unreadable"
        case PeerError() | sqlite3.Error():
            return str(error)
        case zstandard.ZstdError():
            return "damaged compression"
        case msgspec.DecodeError() if not isinstance(error, msgspec.ValidationError):
            return "not JSON, or only half written"
    if not isinstance(error, SHAPE_ERRORS):
        logger.error("Reading %s failed with %s", path, type(error).__name__)
    return f"not in a layout that Peer knows ({type(error).__name__})"
