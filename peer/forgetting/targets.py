"""What one `peer forget` reaches, and what it leaves that may hold the same words."""

from collections.abc import Iterable

from crdt.items import NOTE
from crdt.sessions import CHUNK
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


def still_holding(index: Index, forgotten: list[Source]) -> list[Source]:
    """Return the forks of these sessions, and the notes and messages that were made from them or written in them."""
    subjects = {source.subject for source in forgotten}
    sessions = {(source.agent, source.session) for source in forgotten if source.kind == CHUNK}
    found = [note.source for note in index.items(NOTE) if note.fields.get("source") in tuple(subjects)]
    for source in index.sources():
        if (source.agent, source.parent if source.kind == CHUNK else source.session) in sessions:
            found.append(source)
    return list({source.subject: source for source in found if source.subject not in subjects}.values())
