"""What one `peer forget` erases, and what it leaves that may hold the same words."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress

from msgspec import structs

from crdt.clock import wall_ms
from crdt.entry import Draft, Entry
from crdt.erasure import SCRUB, TOMBSTONE, UNFORGET, Tombstone
from crdt.errors import Malformed
from crdt.forgetting import ATTACHED, KNOWN_BY_BEGINNING, beginning, tombstones, tombstones_with_attached
from crdt.forgotten_events import chunk_bodies, listing, stored_ids
from crdt.items import NOTE
from crdt.replica import Replica
from crdt.sessions import CHUNK, session_subject
from index.core.projects import Project
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source
from peer.memory.view import View

Sharing = Mapping[bytes, Collection[bytes]]  # for a session, the other sessions that hold some of its events


def with_subagents(view: View, chosen: Iterable[Source]) -> list[Source]:
    """Return one source for each chosen subject and for each of its subagents, whose work is part of the session."""
    return list(_with_descendants(_subagents_by_parent(view.copies()), chosen).values())


def _subagents_by_parent(sources: Iterable[Source]) -> dict[bytes, list[Source]]:
    subagents: dict[bytes, list[Source]] = {}
    for source in sources:
        if source.relation == SUBAGENT:
            subagents.setdefault(session_subject(source.agent, source.parent), []).append(source)
    return subagents


def _with_descendants(subagents: Mapping[bytes, list[Source]], chosen: Iterable[Source]) -> dict[bytes, Source]:
    by_subject: dict[bytes, Source] = {}
    waiting = list(chosen)
    for source in waiting:
        if source.subject not in by_subject:
            by_subject[source.subject] = source
            waiting += subagents.get(source.subject, [])
    return by_subject


def of_projects(view: View, projects: Collection[Project]) -> list[Source]:
    """Return all that was recorded in these projects, and the broadcasts that were sent to them."""
    broadcasts = view.broadcasts(involving=projects)
    return view.copies(Scope(projects)) + [broadcast.source for broadcast in broadcasts]


def sessions_before(view: View, time: int, projects: Collection[Project] | None) -> list[Source]:
    """Return one's own sessions in which nothing has happened since a time, on any machine or in any subagent."""
    copies = view.copies(Scope(kinds=[CHUNK]))
    subagents = _subagents_by_parent(copies)
    ended: dict[bytes, int] = {}
    for source in copies:
        ended[source.subject] = max(source.ended, ended.get(source.subject, 0))

    def is_old(source: Source) -> bool:
        latest = max(ended.get(subject, time) for subject in _with_descendants(subagents, [source]))
        return 0 < latest < time  # 0 means that the agent records no times

    def has_parent(source: Source) -> bool:
        return source.relation == SUBAGENT and session_subject(source.agent, source.parent) in ended

    candidates = copies if projects is None else view.copies(Scope(projects, kinds=[CHUNK]))
    own = (source for source in candidates if source.author in view.machines.own)
    return [source for source in own if not has_parent(source) and is_old(source)]


def sessions_holding(view: View, event_ids: set[int]) -> set[bytes]:
    """Return the subjects of the sessions in which the index finds any of these events."""
    if not event_ids:
        return set()
    owners = view.text.snapshot.owners_of_keys(event_ids)
    return {source.subject for source in view.copies(Scope(kinds=[CHUNK])) if source.owner in owners}


def sharing_events(view: View, sources: Collection[Source]) -> Sharing:
    """Return, for each of these sessions, the others that hold some of its events, as its forks and its origin do."""
    ids = {source.subject: stored_ids(view.store, source.subject) for source in sources if source.kind == CHUNK}
    sharing: dict[bytes, list[bytes]] = {}
    for other in sorted(sessions_holding(view, set().union(*ids.values())) - ids.keys()):
        other_ids = stored_ids(view.store, other)
        for subject, session_ids in ids.items():
            if not session_ids.isdisjoint(other_ids):
                sharing.setdefault(subject, []).append(other)
    return sharing


def forgetting_drafts(
    replica: Replica, sources: Collection[Source], sharing: Sharing, *, repeated: bool = False
) -> list[Draft]:
    """Return the entries that forget these sources. The sessions in `sharing` keep the events that they share.

    `repeated` says that this only carries out what an earlier tombstone asked for.
    """
    time = wall_ms()
    drafts = []
    beginnings = set()
    for source in sources:
        subject = source.subject
        note = Tombstone(source.kind, time, repeated=repeated)
        if source.kind == CHUNK:
            kept = set(sharing.get(subject, ()))
            if source.parent and source.relation != SUBAGENT:  # it may be on a machine that has not synced
                kept.add(session_subject(source.agent, source.parent))
            note = structs.replace(note, agent=source.agent, kept=tuple(sorted(kept)))
            entries = (entry for _, entry in replica.store.records_of(subject))
            drafts += listing(replica.store, subject, chunk_bodies(entries))
            if source.agent in KNOWN_BY_BEGINNING and source.started:
                beginnings.add(beginning(source.agent, source.started))
        drafts += tombstones_with_attached(replica, subject, note)
    for subject in sorted(beginnings):
        drafts += tombstones(replica, subject, Tombstone(ATTACHED, time))
    return drafts


def orphans(view: View, replica: Replica) -> list[Source]:
    """Return the subagents of forgotten sessions that the forgetting machine had not heard of yet."""
    rescuable = set(replica.store.quarantined_subjects())

    def is_orphan(source: Source) -> bool:
        if source.relation != SUBAGENT or source.author not in replica.personal.authors:
            return False
        parent = session_subject(source.agent, source.parent)
        return replica.generation(parent) is None and parent not in rescuable and not was_allowed_again(replica, source)

    return with_subagents(view, filter(is_orphan, view.copies()))


def was_allowed_again(replica: Replica, source: Source) -> bool:
    return source.kind == CHUNK and any(entry.header.kind == UNFORGET for entry in replica.erasers.of(source.subject))


def still_holding(view: View, forgotten: list[Source], sharing: Sharing) -> list[Source]:
    """Return the forks of these sessions, and the notes and messages that were made from them or written in them."""
    subjects = {source.subject for source in forgotten}
    sessions = {(source.agent, source.session) for source in forgotten if source.kind == CHUNK}
    with_same_events = {other for others in sharing.values() for other in others}
    origins = ((note.source, note.fields.get("source")) for note in view.item_copies(NOTE))
    holding = [note for note, origin in origins if isinstance(origin, bytes) and origin in subjects]
    for source in view.copies():
        session = source.parent if source.kind == CHUNK else source.session
        if (source.agent, session) in sessions or source.subject in with_same_events:
            holding.append(source)
    return list({source.subject: source for source in holding if source.subject not in subjects}.values())


def forgotten_subjects(replica: Replica) -> dict[bytes, tuple[Tombstone, list[Entry]]]:
    """Return each subject that is forgotten now, with the body of its first tombstone and all its tombstones."""
    forgotten: dict[bytes, tuple[Tombstone, list[Entry]]] = {}
    for _, entry in replica.store.records_of_kind(TOMBSTONE):
        subject = entry.header.subject
        with suppress(Malformed):
            note = entry.read(Tombstone)
            if note.what not in (ATTACHED, SCRUB) and replica.generation(subject) is None:
                forgotten.setdefault(subject, (note, []))[1].append(entry)
    return forgotten


def has_written(replica: Replica, subject: bytes) -> bool:
    """Say whether one of this person's devices is the author of any entry about a subject."""
    return any(entry.header.author in replica.personal.authors for _, entry in replica.store.records_of(subject))
