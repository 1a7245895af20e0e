"""Writing, finding and judging notes."""

from collections.abc import Callable
from typing import Annotated

from msgspec import structs

from crdt.entry import new_subject
from crdt.errors import BadArguments, PeerError
from crdt.items import NOTE, member_fields, read_item
from crdt.log import wall_ms
from crdt.sessions import CHUNK, Place
from index.projections.verdicts import ACCEPTED, State, Verdict, curated
from index.reader import Index, StoredItem, printed_id
from index.scope import Scope
from index.sources import Source
from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, Project, Text, described, operation
from peer.capture.service import Capture
from peer.indexing.service import Indexing
from peer.intentions.operations import intend_as_worded
from peer.items import Copies, Fields, copies_of, create_item, write_item
from peer.notes.results import (
    TAG,
    History,
    Kept,
    Notes,
    NoteType,
    Wording,
    Written,
    described_notes,
    note_fields,
    note_named,
    notes_in,
)
from peer.recall.results import Origins
from peer.recall.scopes import place_named, scope_of
from peer.times import moment

MAX_TAG = 100
MAX_VERSIONS = 50
NoteId = Annotated[str, described("a note's id")]
Tags = Annotated[tuple[str, ...], described("a tag; repeat it for more", max_length=100)]
Type = Annotated[NoteType | None, described("what sort of note it is")]


def _text(text: str) -> str:
    if not text.strip():
        raise BadArguments("A note needs some text.")
    return text.strip()


def _tags(given: tuple[str, ...]) -> list[str]:
    tags = [" ".join(tag.split()).removeprefix("#") for listed in given for tag in listed.split(",")]
    if any(len(tag) > MAX_TAG for tag in tags):
        raise BadArguments(f"A tag has at most {MAX_TAG} characters.")
    return list(filter(None, tags))


async def _found(call: Call, id: str) -> StoredItem:
    index = await call.machine.service(Indexing).caught_up(call.progress)
    return note_named(index, id, scope_of(call, index))


async def _written(call: Call, subject: bytes, *, changed: bool = True) -> Written:
    from peer.notes.overlap import overlapping

    index = await call.machine.service(Indexing).caught_up(call.progress)
    note = notes_in(index, Scope(subjects=[subject]))[0]
    overlaps = overlapping(index, note, scope_of(call, index))
    return Origins(index)(Written, note.source, **note_fields(note), changed=changed, overlaps=overlaps)


async def _change(
    call: Call, note: Source, fields: Fields, text: str | None = None, seen: Copies | None = None
) -> Written:
    await write_item(call.machine, NOTE, note.subject, text, fields, seen=seen)
    return await _written(call, note.subject)


@operation("remember", Group.NOTES)
async def remember(
    call: Call,
    text: Text,
    *,
    project: Project = None,
    tag: Tags = (),
    type: Type = None,
    replaces: Annotated[str | None, described("a note or session that this one corrects")] = None,
) -> Kept:
    """Keep a note, for every agent on every machine.

    "Remember to X when Y" makes an intention instead: see `peer intentions`.
    """
    index = await call.machine.service(Indexing).index()
    place = place_named(call, index, project)
    if not (tag or type or replaces) and (intention := await intend_as_worded(call, text, place)):
        return Kept(printed_id(intention), "intention")
    old = index.resolve(replaces, scope_of(call, index)) if replaces else None
    if old and old.kind != CHUNK:
        note_named(index, old.subject.hex(), scope_of(call, index))  # refuses other kinds before any writing
    fields = {"type": type, "verdict": old and Verdict(ACCEPTED, wall_ms()), **member_fields(TAG, _tags(tag))}
    place = _place_of(index, old) if old and not project else place
    subject = await create_item(call.machine, NOTE, _text(text), fields, place, call.speaker)
    if old:
        await promote(call, old.subject.hex(), state="superseded", by=subject.hex())
    return Kept(printed_id(subject), "note")


@operation("notes", Group.NOTES, Access.READ)
async def notes(
    call: Call,
    *,
    project: Project = None,
    tag: Tags = (),
    type: Type = None,
    state: Annotated[State | None, described("only those promoted to this state")] = None,
    deleted: Annotated[bool, described("list the deleted ones instead")] = False,
    limit: Limit = 50,
) -> Notes:
    """List notes, the latest first."""
    tags = set(_tags(tag))

    def wanted(item: StoredItem) -> bool:
        verdict = curated(item.fields).verdict if state else None
        sort = type in (None, item.fields.get("type")) and state == (verdict and verdict.state)
        return sort and bool(item.fields.get("deleted")) == deleted and tags <= set(item.members(TAG))

    def run(index: Index) -> Notes:
        found = list(filter(wanted, notes_in(index, scope_of(call, index, project))))
        return Notes(len(found), described_notes(index, found[:limit]))

    return await call.machine.service(Indexing).read(run)


operation("notes list", Group.HIDDEN, Access.READ)(notes)


@operation("notes edit", Group.NOTES)
async def edit(
    call: Call,
    id: NoteId,
    text: Text | None = None,
    *,
    type: Type = None,
    version: Annotated[int | None, described("the version that the new text started from", ge=1)] = None,
) -> Written:
    """Change a note, in your editor unless the text is given. Edits made elsewhere meanwhile are kept."""
    note = await _found(call, id)
    seen = copies_of(call.machine.replica, note.source.subject, version or note.arrival)
    if text is None and not type:
        text = await call.edit(f"{note.text}\n")
    return await _change(call, note.source, {"type": type} if type else {}, None if text is None else _text(text), seen)


@operation("notes tag", Group.NOTES)
async def tag(
    call: Call,
    id: NoteId,
    tags: Annotated[tuple[str, ...], described("the tags", max_length=100)],
    *,
    remove: Annotated[bool, described("take them off")] = False,
) -> Written:
    """Add tags to a note."""
    fields = member_fields(TAG, (), _tags(tags)) if remove else member_fields(TAG, _tags(tags))
    return await _change(call, (await _found(call, id)).source, fields)


@operation("notes delete", Group.NOTES)
async def delete(call: Call, id: NoteId) -> Written:
    """Take a note out of lists, search and hooks on every machine. `peer forget` erases it for good."""
    return await _change(call, (await _found(call, id)).source, {"deleted": True})


@operation("notes restore", Group.NOTES)
async def restore(call: Call, id: NoteId) -> Written:
    """Bring back a deleted note."""
    return await _change(call, (await _found(call, id)).source, {"deleted": None})


@operation("notes history", Group.NOTES, Access.READ)
async def history(call: Call, id: NoteId) -> History:
    """Show a note's earlier wordings, the latest first."""
    source = (await _found(call, id)).source
    updates = copies_of(call.machine.replica, source.subject).get(source.space, [])

    def run(index: Index) -> History:
        versions: list[Wording] = []
        for count in range(max(len(updates) - MAX_VERSIONS, 0), len(updates)):
            item = read_item(updates[: count + 1])
            if not versions or versions[-1].text != item.text:
                versions.append(
                    Wording(moment(item.updated), index.machines.name(updates[count].header.author), item.text)
                )
        return History(printed_id(source.subject), versions[::-1])

    return await call.machine.service(Indexing).read(run)


def _place_of(index: Index, source: Source) -> Place:
    """Return the source's own part of its project, since another part may belong to another space."""
    project = index.projects.at(source.place)
    return index.projects.place_among(one for one in project.evidence if one.id == source.place) if project else Place()


def _gist(index: Index, session: Source, scope: Scope, redact: Callable[[str], str]) -> str:
    from index.answers.digest import digest_of
    from index.answers.records import Records

    digest = digest_of(Records(index, scope, redact), session)
    lines = dict.fromkeys(filter(None, [digest.task, digest.conclusion, *digest.decisions]))
    if not lines:
        raise PeerError("That session came to no conclusion.", hint="Give the note's text after the id.")
    return "\n".join(lines)


@operation("promote", Group.NOTES)
async def promote(
    call: Call,
    id: Annotated[str, described("a session or a note")],
    text: Annotated[Text | None, described("the note's text; by default, what the session concluded")] = None,
    *,
    state: Annotated[State, described("whether it holds")] = ACCEPTED,
    reason: Annotated[str, described("why", max_length=2000)] = "",
    by: Annotated[str | None, described("the note or session that replaces it")] = None,
    tag: Tags = (),
    type: Type = None,
) -> Written:
    """Make a note of a session, or judge a note. The state shows on every later hit, on every machine."""

    index = await call.machine.service(Indexing).caught_up(call.progress)
    scope, redact = scope_of(call, index), call.machine.service(Capture).redact
    reason = redact(reason.strip())
    source = index.resolve(id, scope)
    verdict = Verdict(state, wall_ms(), reason, index.resolve(by, scope).subject if by else b"")
    if verdict.by == source.subject:
        raise BadArguments("Nothing can replace itself.")
    fields: dict[str, object] = {**member_fields(TAG, _tags(tag)), **({"type": type} if type else {})}
    text = None if text is None else _text(text)
    if source.kind != CHUNK:
        note = note_named(index, id, scope)
    elif made := [one for one in notes_in(index, scope) if curated(one.fields).source == source.subject]:
        note = made[0]
    else:
        text = text or await call.machine.service(Indexing).read(lambda index: _gist(index, source, scope, redact))
        fields |= {"verdict": verdict, "source": source.subject, "place": _place_of(index, source)}
        # It quotes the session, so it goes where the session went.
        await write_item(call.machine, NOTE, subject := new_subject(), text, fields, space=source.space)
        return await _written(call, subject)
    old = curated(note.fields).verdict
    if not old or (old.state, old.reason, old.by) != (state, reason or old.reason, verdict.by or old.by):
        fields["verdict"] = structs.replace(verdict, time=max(verdict.time, old.time + 1 if old else 0))
    fields = {name: value for name, value in (fields | {"deleted": None}).items() if note.fields.get(name) != value}
    if not fields and text in (None, note.text):
        return await _written(call, note.source.subject, changed=False)
    return await _change(call, note.source, fields, text)
