"""How notes are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, ago, counted, dim, dotted, indented, view, warning
from peer.features.notes.results import Note, NoteHistory, Notes, Remembered, WrittenNote

LISTED_CHARACTERS = 600


def _note(note: Note) -> Iterator[Line]:
    facts = note.type, note.project, note.machine, ago(note.time), note.source and f"from {note.source}"
    tags = " ".join(f"#{tag}" for tag in note.tags)
    yield accent(note.id), "  ", dotted(note.deleted and "deleted", *facts, tags)
    yield from (("  ", warning(mark)) for mark in note.marks)
    is_long = len(note.text) > LISTED_CHARACTERS
    yield indented(f"{note.text[:LISTED_CHARACTERS]}…" if is_long else note.text)


@view
def notes(result: Notes) -> Iterator[Line]:
    for note in result.notes:
        yield from _note(note)
        yield ""
    if not result.notes:
        yield "No notes. Keep one with `peer remember TEXT`."
    elif result.total > len(result.notes):
        yield dim(f"{len(result.notes)} of {counted(result.total, 'note')}. See more with --limit.")


@view
def written(result: WrittenNote) -> Iterator[Line]:
    yield from _note(result)
    if not result.changed:
        yield dim("It was so already.")
    if result.deleted:
        yield dim(f"`peer notes restore {result.id}` brings it back; `peer forget {result.id}` erases it.")
    if result.overlaps:
        settle = f"`peer promote ID --state superseded --by {result.id}`"
        yield warning(f"Accepted notes that overlap it: {', '.join(result.overlaps)}. If one is outdated: {settle}.")


@view
def history(result: NoteHistory) -> Iterator[Line]:
    for version in result.versions:
        yield from (dotted(f"{version.time:%Y-%m-%d %H:%M}", version.machine), indented(version.text), "")


@view
def remembered(result: Remembered) -> Iterator[Line]:
    yield f"Kept as {result.kind} {result.id}."
