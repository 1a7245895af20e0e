"""What one `peer forget` reaches, and what it leaves that may hold the same words."""

from collections.abc import Collection, Iterable

from crdt.entry import Draft
from crdt.erasure import UNFORGET, Tombstone
from crdt.forgetting import ATTACHED, KNOWN_BY_BEGINNING, beginning, tombstones, tombstones_with_attached
from crdt.items import NOTE
from crdt.log import wall_ms
from crdt.replica import Replica
from crdt.sessions import CHUNK, session_subject
from index.reader import Index
from index.sources import SUBAGENT, Source


def with_subagents(index: Index, chosen: Iterable[Source]) -> list[Source]:
    """Return one source for each subject. A subagent's work is part of the session that started it."""
    children: dict[tuple[str, str], list[Source]] = {}
    for source in index.sources():
        if source.relation == SUBAGENT:
            children.setdefault((source.agent, source.parent), []).append(source)
    found: dict[bytes, Source] = {}
    waiting = list(chosen)
    for source in waiting:
        if source.subject not in found:
            found[source.subject] = source
            waiting += children.get((source.agent, source.session), []) if source.kind == CHUNK else []
    return list(found.values())


def tombstones_for(replica: Replica, sources: Collection[Source]) -> list[Draft]:
    notes = ((one.subject, Tombstone(one.kind, wall_ms(), one.agent * (one.kind == CHUNK))) for one in sources)
    drafts = [draft for subject, note in notes for draft in tombstones_with_attached(replica, subject, note)]
    nameless = (one for one in sources if one.kind == CHUNK and one.agent in KNOWN_BY_BEGINNING and one.started)
    for subject in sorted({beginning(one.agent, one.started) for one in nameless}):
        drafts += tombstones(replica, subject, Tombstone(ATTACHED, wall_ms()))
    return drafts


def orphans(index: Index, replica: Replica) -> list[Source]:
    """Return the subagents of forgotten sessions that the forgetting machine had not heard of yet."""
    rescuable = set(replica.store.quarantined_subjects())

    def is_orphan(source: Source) -> bool:
        parent = session_subject(source.agent, source.parent)
        spared = any(one.header.kind == UNFORGET for one in replica.erasers.of(source.subject))
        return replica.generation(parent) is None and parent not in rescuable and not spared

    own = (one for one in index.sources() if one.relation == SUBAGENT and one.author in replica.personal.authors)
    return with_subagents(index, filter(is_orphan, own))


def still_holding(index: Index, forgotten: list[Source]) -> list[Source]:
    """Return the forks of these sessions, and the notes and messages that were made from them or written in them."""
    subjects = {source.subject for source in forgotten}
    sessions = {(source.agent, source.session) for source in forgotten if source.kind == CHUNK}
    origins = ((note.source, note.fields.get("source")) for note in index.items(NOTE))
    found = [note for note, origin in origins if isinstance(origin, bytes) and origin in subjects]
    for source in index.sources():
        if (source.agent, source.parent if source.kind == CHUNK else source.session) in sessions:
            found.append(source)
    return list({source.subject: source for source in found if source.subject not in subjects}.values())
