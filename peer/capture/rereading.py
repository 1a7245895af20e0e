"""Making capture's local state agree with a salvaged log, so that it reads again whatever the log has lost."""

from collections import defaultdict

from msgspec import structs

from crdt.replica import Replica
from crdt.sessions import session_subject
from crdt.transaction import Local
from peer.capture.state import CURSORS, GENERATIONS, STREAMS, cursor_of, stream_key

NO_EPOCH = -1  # that of no cursor, so a stream that has it starts over


def rereading(replica: Replica, lost: set[bytes]) -> tuple[Local, dict[bytes, int]]:
    """Return the local state that has transcripts read again, and how many events each `lost` session had.

    A file is read again if one of its sessions is lost, or some of its own state is. An empty subject may be any
    session. Capture compares such a reading with the log, and adds only what is missing.
    """
    streams = STREAMS.all(replica)
    sessions: defaultdict[str, set[str]] = defaultdict(set)  # by file key
    for key in streams:
        file_key, _, session = key.partition(" ")
        sessions[file_key].add(session)
    for file_key, generations in GENERATIONS.all(replica).items():
        sessions[file_key].update(generations)

    cursors = {file_key: cursor_of(replica, file_key) for file_key in CURSORS.all(replica)}
    to_read = sessions.keys() ^ cursors.keys()
    lengths = {}
    for file_key, cursor in cursors.items():
        if not cursor:
            continue
        for session in filter(None, {*sessions[file_key], cursor.session, *cursor.markers}):
            subject = session_subject(cursor.agent, session)
            stream = streams.get(stream_key(file_key, session))
            if replica.generation(subject) is not None and (subject in lost or b"" in lost or not stream):
                to_read.add(file_key)
            if stream and subject in lost:
                lengths[subject] = stream.position

    restarted = {
        key: structs.replace(stream, epoch=NO_EPOCH)
        for key, stream in streams.items()
        if key.partition(" ")[0] in to_read
    }
    return {**CURSORS.rows(replica, dict.fromkeys(to_read)), **STREAMS.rows(replica, restarted)}, lengths
