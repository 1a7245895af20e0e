"""Writing, finding and judging notes."""

from typing import Annotated

from msgspec import structs

from crdt.clock import wall_ms
from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.items import NOTE, member_fields, read_item, wordings_written
from crdt.replay import MAX_WORDINGS
from crdt.sessions import CHUNK, Place
from crdt.wordings import has_conflict, wordings_of
from index.core.ids import printed_id
from index.core.scope import EVERYTHING, Scope
from index.core.sources import Source
from index.projections.verdicts import ACCEPTED, State, Verdict, curated
from peer.features.intentions.operations import store_if_intention
from peer.features.notes.results import (
    TAG,
    NoteHistory,
    Notes,
    NoteType,
    NoteVersion,
    Remembered,
    WrittenNote,
    described_notes,
    note_fields,
    note_named,
    notes_in,
)
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Origins
from peer.memory.view import Memory, StoredItem, View
from peer.memory.writer import Base, Fields, ItemChange, Writer
from peer.runtime.call import Call
from peer.runtime.operation import SESSION_PROJECT, Access, Group, Limit, Project, Text, described, operation
from peer.runtime.times import local_time

MAX_TAG = 100
NoteId = Annotated[str, described("a note's id")]
Tags = Annotated[tuple[str, ...], described("a tag; repeat it for more", max_length=100)]
Type = Annotated[NoteType | None, described("what sort of note it is")]


def _checked_text(text: str) -> str:
    if not text.strip():
        raise BadArguments("A note needs some text.")
    return text.strip()


def _checked_tags(given: tuple[str, ...]) -> list[str]:
    tags = [" ".join(tag.split()).removeprefix("#") for listed in given for tag in listed.split(",")]
    if any(len(tag) > MAX_TAG for tag in tags):
        raise BadArguments(f"A tag has at most {MAX_TAG} characters.")
    return list(filter(None, tags))


async def _note_named(call: Call, id: str) -> StoredItem:
    view = await Memory(call).caught_up()
    return note_named(view, id)


async def _read_back(call: Call, subject: bytes, *, changed: bool = True) -> WrittenNote:
    from peer.features.notes.overlap import overlapping

    view = await Memory(call).after_writing(subject)
    note = notes_in(view, Scope(subjects=[subject]))[0]
    overlaps = overlapping(view, note)
    return Origins(view)(WrittenNote, note.source, **note_fields(note), changed=changed, overlaps=overlaps)


async def _change(
    call: Call, note: Source, fields: Fields, text: str | None = None, base: Base | None = None
) -> WrittenNote:
    await Writer(call.machine).write(ItemChange(NOTE, note.subject, text, fields, base=base))
    return await _read_back(call, note.subject)


@operation("remember", Group.NOTES, for_agents=True)
async def remember(
    call: Call,
    text: Text,
    *,
    project: Annotated[Project, SESSION_PROJECT] = None,
    tag: Tags = (),
    type: Type = None,
    replaces: Annotated[str | None, described("a note or session that this one corrects")] = None,
) -> Remembered:
    """Keep a note, for every agent on every machine.

    "Remember to X when Y" makes an intention instead: see `peer intentions`.
    """
    view = await Memory(call).view()
    place = view.place_named(project)
    if not (tag or type or replaces) and (intention := await store_if_intention(call, text, place)):
        return Remembered(printed_id(intention), "intention")
    replaced = view.resolve(replaces) if replaces else None
    fields: dict[str, object] = {"type": type, **member_fields(TAG, _checked_tags(tag))}
    if replaced:
        if replaced.kind != CHUNK:
            note_named(view, replaced.subject.hex())  # refuses other kinds before any writing
        fields["verdict"] = Verdict(ACCEPTED, wall_ms())
        if not project:
            place = _place_of(view, replaced)
    subject = await Writer(call.machine).create_item(NOTE, _checked_text(text), fields, place, call.speaker)
    if replaced:
        await promote(call, replaced.subject.hex(), state="superseded", by=subject.hex())
    return Remembered(printed_id(subject), "note")


@operation("notes", Group.NOTES, Access.READ, for_agents=True)
async def notes(
    call: Call,
    *,
    project: Annotated[Project, SESSION_PROJECT] = None,
    tag: Tags = (),
    type: Type = None,
    state: Annotated[State | None, described("only those promoted to this state")] = None,
    deleted: Annotated[bool, described("list the deleted ones instead")] = False,
    limit: Limit = 50,
) -> Notes:
    """List notes, the latest first."""
    tags = set(_checked_tags(tag))

    def is_wanted(note: StoredItem) -> bool:
        if type and note.fields.get("type") != type:
            return False
        if state:
            verdict = curated(note.fields).verdict
            if not verdict or verdict.state != state:
                return False
        return bool(note.fields.get("deleted")) == deleted and tags <= set(note.members(TAG))

    def read(view: View) -> Notes:
        wanted = list(filter(is_wanted, notes_in(view, view.scope(project))))
        return Notes(len(wanted), described_notes(view, wanted[:limit]))

    return await Memory(call).read(read)


operation("notes list", Group.HIDDEN, Access.READ)(notes)


@operation("notes edit", Group.NOTES, for_agents=True)
async def edit(
    call: Call,
    id: NoteId,
    text: Text | None = None,
    *,
    type: Type = None,
    version: Annotated[int | None, described("the version that the new text started from", ge=1)] = None,
) -> WrittenNote:
    """Change a note, in your editor unless the text is given. Edits made elsewhere meanwhile are kept."""
    view = await Memory(call).caught_up()
    note = note_named(view, id)
    # The new text is compared with this, so it cannot remove words that the caller was never shown.
    base = Base(note.source.space, note.text)
    if version and version != note.arrival:
        copies = view.updates_of(note.source.subject, version)
        shown = max(copies.values(), key=lambda updates: updates[-1].header.clock, default=None)
        base = Base(shown[0].header.space, read_item(shown).text) if shown else base
    if text is None and not type:
        text = await call.edit(f"{note.text}\n")
    if text is not None:
        text = _checked_text(text)
    return await _change(call, note.source, {"type": type} if type else {}, text, base)


@operation("notes choose", Group.NOTES, for_agents=True)
async def choose(
    call: Call, id: NoteId, wording: Annotated[int, described("which to keep: 1 is the first one shown", ge=1)]
) -> WrittenNote:
    """Settle a note's conflicts by keeping one wording. The others stay in its history."""
    note = await _note_named(call, id)
    if not has_conflict(note.text):
        return await _read_back(call, note.source.subject, changed=False)  # someone else may just have chosen
    wordings = wordings_of(note.text)
    if wording > len(wordings):
        raise BadArguments(f"That note has {len(wordings)} wordings.")
    text = _checked_text(wordings[wording - 1])
    return await _change(call, note.source, {}, text, Base(note.source.space, note.text))


@operation("notes tag", Group.NOTES, for_agents=True)
async def tag(
    call: Call,
    id: NoteId,
    tags: Annotated[tuple[str, ...], described("the tags", max_length=100)],
    *,
    remove: Annotated[bool, described("remove the tags instead")] = False,
) -> WrittenNote:
    """Add tags to a note."""
    names = _checked_tags(tags)
    fields = member_fields(TAG, added=(), removed=names) if remove else member_fields(TAG, added=names)
    return await _change(call, (await _note_named(call, id)).source, fields)


@operation("notes delete", Group.NOTES, for_agents=True)
async def delete(call: Call, id: NoteId) -> WrittenNote:
    """Take a note out of lists, search and hooks on every machine. `peer forget` erases it for good."""
    return await _change(call, (await _note_named(call, id)).source, {"deleted": True})


@operation("notes restore", Group.NOTES, for_agents=True)
async def restore(call: Call, id: NoteId) -> WrittenNote:
    """Bring back a deleted note."""
    return await _change(call, (await _note_named(call, id)).source, {"deleted": None})


@operation("notes history", Group.NOTES, Access.READ, for_agents=True)
async def history(call: Call, id: NoteId) -> NoteHistory:
    """Show a note's earlier wordings, the latest first."""
    note = await _note_named(call, id)
    source = note.source

    def read(view: View) -> NoteHistory:
        copies = dict(view.updates_of(source.subject))
        written = wordings_written(copies.pop(source.space, []))
        # A wording that another copy had may have reached this one only as part of a conflict.
        for updates in copies.values():
            known = {wording.text for wording in written}
            written += [wording for wording in wordings_written(updates) if wording.text not in known]
        written.sort(key=lambda wording: wording.entry.header.clock)
        versions = [
            NoteVersion(local_time(time), view.machines.name(entry.header.author), text)
            for entry, time, text in written
        ]
        if versions and versions[-1].text != note.text:  # the merge of several edits
            versions.append(structs.replace(versions[-1], text=note.text))
        return NoteHistory(printed_id(source.subject), versions[::-1][:MAX_WORDINGS])

    return await Memory(call).read(read)


def _place_of(view: View, source: Source) -> Place:
    """Return the source's own part of its project, since another part may belong to another space."""
    project = view.projects.at(source.place)
    if not project:
        return Place()
    return view.projects.place_among(part for part in project.evidence if part.id == source.place)


def _conclusions_of(view: View, session: Source, clean: Cleaner) -> str:
    """Return a session's task, conclusion and decisions. They are cleaned before they are cut to length."""
    from index.answers.records import Records
    from index.answers.summary import summary_of

    summary = summary_of(Records(view, EVERYTHING, clean), session)
    lines = dict.fromkeys(filter(None, [summary.task, summary.conclusion, *summary.decisions]))
    if not lines:
        raise PeerError("That session came to no conclusion.", hint="Give the note's text after the id.")
    return "\n".join(lines)


@operation("promote", Group.NOTES, for_agents=True)
async def promote(
    call: Call,
    id: Annotated[str, described("a session or a note")],
    text: Annotated[Text | None, described("the note's text; by default, what the session concluded")] = None,
    *,
    state: Annotated[State, described("the verdict")] = ACCEPTED,
    reason: Annotated[str, described("why", max_length=2000)] = "",
    by: Annotated[str | None, described("the note or session that replaces it")] = None,
    tag: Tags = (),
    type: Type = None,
) -> WrittenNote:
    """Turn a session into a note, or give a note a verdict. Search then shows it as accepted, rejected or the like."""
    view = await Memory(call).caught_up()
    source = view.resolve(id)
    reason = Cleaner.of(call.machine)(reason.strip())  # to compare it with the stored one
    verdict = Verdict(state, wall_ms(), reason, view.resolve(by).subject if by else b"")
    if verdict.by == source.subject:
        raise BadArguments("Nothing can replace itself.")
    fields: dict[str, object] = {**member_fields(TAG, _checked_tags(tag))}
    if type:
        fields["type"] = type
    if text is not None:
        text = _checked_text(text)
    note = _note_made_of(view, source) if source.kind == CHUNK else note_named(view, id)
    if note:
        return await _judge(call, note, verdict, fields, text)
    return await _make_note_of(call, source, _place_of(view, source), fields | {"verdict": verdict}, text)


def _note_made_of(view: View, session: Source) -> StoredItem | None:
    return next((note for note in notes_in(view, EVERYTHING) if curated(note.fields).source == session.subject), None)


async def _make_note_of(call: Call, session: Source, place: Place, fields: Fields, text: str | None) -> WrittenNote:
    if not text:
        clean = Cleaner.of(call.machine)
        text = await Memory(call).read(lambda view: _conclusions_of(view, session, clean))
    subject = new_subject()
    # It quotes the session, so it goes where the session went.
    change = ItemChange(NOTE, subject, text, {**fields, "place": place, "source": session.subject}, start_in=place)
    await Writer(call.machine).write(change)
    return await _read_back(call, subject)


async def _judge(call: Call, note: StoredItem, verdict: Verdict, fields: Fields, text: str | None) -> WrittenNote:
    """Give a note a verdict, and restore it if it was deleted. Write nothing if it is so already."""
    wanted = {**fields, "deleted": None}
    earlier = curated(note.fields).verdict
    if not earlier:
        wanted["verdict"] = verdict
    elif not _repeats(verdict, earlier):
        # The newest verdict counts, and the clock that timed the earlier one may be ahead.
        wanted["verdict"] = structs.replace(verdict, time=max(verdict.time, earlier.time + 1))
    changed = {name: value for name, value in wanted.items() if note.fields.get(name) != value}
    if not changed and text in (None, note.text):
        return await _read_back(call, note.source.subject, changed=False)
    return await _change(call, note.source, changed, text, Base(note.source.space, note.text))


def _repeats(verdict: Verdict, earlier: Verdict) -> bool:
    """Say whether a verdict adds nothing to an earlier one."""
    return verdict.state == earlier.state and verdict.reason in ("", earlier.reason) and verdict.by in (b"", earlier.by)
