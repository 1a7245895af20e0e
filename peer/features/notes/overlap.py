"""Finding accepted notes that say much the same as another, since one of them may be out of date."""

from index.core.ids import printed_id
from index.core.scope import Scope
from index.core.tokenizer import stems
from index.projections.verdicts import ACCEPTED, curated
from peer.features.notes.results import notes_in
from peer.memory.view import StoredItem, View

SHARE_OF_WORDS = 0.5  # of the shorter note's words
MIN_SHARED_WORDS = 3


def _is_accepted(item: StoredItem) -> bool:
    note = curated(item.fields)
    return bool(note.verdict and note.verdict.state == ACCEPTED and not note.deleted)


def _overlap(words: set[str], other_words: set[str]) -> bool:
    shared = len(words & other_words)
    shorter = min(len(words), len(other_words))
    has_enough = shared >= MIN_SHARED_WORDS or words == other_words
    return shared > 0 and has_enough and shared >= SHARE_OF_WORDS * shorter


def overlapping(view: View, note: StoredItem) -> list[str]:
    """Return the ids of the project's other accepted notes that overlap this one, if it is accepted itself."""
    if not _is_accepted(note):
        return []
    project = view.projects.at(note.source.place)
    words = set(stems(note.text))
    accepted = filter(_is_accepted, notes_in(view, Scope(projects=[project] if project else None)))
    return [
        printed_id(other.source.subject)
        for other in accepted
        if other.source.subject != note.source.subject and _overlap(words, set(stems(other.text)))
    ]
