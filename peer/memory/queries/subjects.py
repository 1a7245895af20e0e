"""Whether the log has heard of a subject, and which of a session's events are forgotten."""

from crdt.forgotten_events import ForgottenEvents
from crdt.sessions import Chunk, session_subject
from peer.memory.view import View


def is_known(view: View, subject: bytes) -> bool:
    """Say whether the log has a visible entry about a subject. One that is erased or still missing counts too."""
    return any(view.allows_entries([row.entry]) for row in view.store.entry_rows_of(subject))


def drop_forgotten_events(view: View, chunk: Chunk) -> bool:
    """Take a forgotten session's events out of a fork's chunk, with its title, and say whether there were any."""
    forgotten = ForgottenEvents.of(view.store)
    if not forgotten:
        return False
    ids = forgotten.among(session_subject(chunk.agent, chunk.session), (event.id for event in chunk.events))
    if ids:
        chunk.events = [event for event in chunk.events if event.id not in ids]
        chunk.title = ""
    return bool(ids)
