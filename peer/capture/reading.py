"""Reading sources into steps that can be committed. This runs in a thread for a little, and in a process for a lot."""

import logging
import sqlite3
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import zstandard
from msgspec import Raw, Struct

from crdt.errors import Malformed, PeerError
from crdt.store import Store
from peer.agents.kit.agent import Source
from peer.agents.kit.cursor import Cursor, Stream
from peer.agents.kit.lines import MISSHAPEN
from peer.capture.finding import STAMP, Found
from peer.capture.recording import Part, Recording
from peer.capture.settings import CaptureSettings
from peer.capture.state import stream_of

logger = logging.getLogger(__name__)

GROUP_BYTES = 1 << 20  # packed, in one commit
GROUP_STEPS = 128
UNSAVED = msgspec.msgpack.encode(None)  # in place of a cursor


class Job(Struct):
    key: str
    found: Found
    cursor: Cursor


class Batch(Struct):
    jobs: list[Job]
    settings: CaptureSettings


class Step(Struct):
    key: str
    parts: list[Part]
    offset: int
    cursor: Raw
    last: bool = False


def read_batch(batch: Batch, log: Path) -> Iterator[list[Step]]:
    """Yield groups of steps. Each group is committed whole, so an import that is cut short resumes after one."""
    with closing(Store.open(log)) as store:
        group: list[Step] = []
        size = 0
        for job in batch.jobs:
            for step in read_source(job, batch.settings, lambda key, session: stream_of(store, key, session)):
                group.append(step)
                size += sum(len(body) for part in step.parts for body in part.bodies)
                size += GROUP_BYTES // GROUP_STEPS * (1 if step.last else 4)
                if size >= GROUP_BYTES:
                    yield group
                    group, size = [], 0
        if group:
            yield group


def read_source(
    job: Job, settings: CaptureSettings, stored: Callable[[str, str], Stream | None], source: Source | None = None
) -> Iterator[Step]:
    """Read what is new in one source. Whatever goes wrong becomes its cursor's problem, and stops nothing else."""
    source, cursor = source or job.found.source, job.cursor
    cursor.path, cursor.problem = job.found.path, ""
    stamp, from_start = job.found.stamp(), not cursor.offset
    out = Recording(job.key, source, cursor, settings, lambda session: stored(job.key, session))
    sound = msgspec.msgpack.encode(cursor)
    try:
        if stamp and stat.S_IFMT(stamp[STAMP - 1]) not in (0, stat.S_IFREG):
            raise Malformed("not a regular file")
        for _ in source.read(cursor, out):
            parts = out.take()
            # A database's cursor grows with its sessions. Reading one again stores nothing, so it is saved at the end.
            sound = msgspec.msgpack.encode(cursor) if source.appends else sound
            yield Step(job.key, parts, cursor.offset, Raw(sound if source.appends else UNSAVED))
        if out.title_waits and from_start and source.appends:
            cursor.start_over()
    except Exception as error:
        if source.appends:
            cursor = msgspec.msgpack.decode(sound, type=Cursor)
        cursor.problem = _problem(error, cursor.path)
        if source.spool:  # a problem is shown only while its file is there
            cursor.skipped = {f"copy: {cursor.problem}": 1}
        if isinstance(error, sqlite3.OperationalError) and "locked" in str(error):
            stamp = ()  # so that it is tried again
    cursor.stamp = stamp
    yield Step(job.key, [], cursor.offset, Raw(msgspec.msgpack.encode(cursor)), last=True)


def _problem(error: Exception, path: str) -> str:
    """Name the cause. A parser's own message is left out, since it may quote the file."""
    match error:
        case OSError():
            return error.strerror or "unreadable"
        case PeerError() | sqlite3.Error():
            return str(error)
        case zstandard.ZstdError():
            return "damaged compression"
        case msgspec.DecodeError() if not isinstance(error, msgspec.ValidationError):
            return "not JSON, or only half written"
    if not isinstance(error, MISSHAPEN):
        logger.error("Reading %s failed with %s", path, type(error).__name__)
    return f"not in a layout that Peer knows ({type(error).__name__})"
