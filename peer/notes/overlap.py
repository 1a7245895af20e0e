"""Finding accepted notes that say much the same as another, since one of them may be out of date."""

from dataclasses import replace

from index.projections.verdicts import ACCEPTED, curated
from index.reader import Index, StoredItem, printed_id
from index.scope import Scope
from index.words import stems
from peer.notes.results import notes_in

SHARED = 0.5  # of the shorter note's words
MIN_SHARED = 3


def _stands(item: StoredItem) -> bool:
    note = curated(item.fields)
    return bool(note.verdict and note.verdict.state == ACCEPTED and not note.deleted)


def overlapping(index: Index, note: StoredItem, scope: Scope) -> list[str]:
    if not _stands(note):
        return []
    project, words = index.projects.at(note.source.place), set(stems(note.text))
    found = []
    for other in filter(_stands, notes_in(index, replace(scope, projects=[project] if project else None))):
        theirs = set(stems(other.text))
        needed = max(SHARED * min(len(words), len(theirs)), min(MIN_SHARED, len(words | theirs)), 1)
        if other.source.subject != note.source.subject and len(words & theirs) >= needed:
            found.append(printed_id(other.source.subject))
    return found
