"""Writing editable items of any kind: redacted, in their own space, and on top of all that this machine has seen.

An item's subject holds nothing else, since scrubbing an item erases its whole subject. What belongs to a session or
an item, and must be forgotten with it, goes under `crdt.forgetting.attached` of its subject.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

from crdt.entry import MAX_NUMBER, PERSONAL, Draft, Entry, SpaceId, digest, new_subject
from crdt.errors import PeerError
from crdt.items import ITEM, WRITER, Item, edit_item, read_item
from crdt.log import wall_ms
from crdt.messages import Speaker
from crdt.replica import Replica
from crdt.scrubs import masked_values
from crdt.secrets import masked_text
from crdt.sessions import Place
from peer.capture.service import Capture
from peer.machine import Machine

Fields = Mapping[str, object]  # None removes a field
Copies = dict[SpaceId, list[Entry]]


def copies_of(replica: Replica, subject: bytes, up_to: int = MAX_NUMBER) -> Copies:
    """Return the updates of an item's latest generation, in each space that holds it. Most items have one copy.

    `up_to` is an arrival number, for the item as it was then.
    """
    found: Copies = {}
    records = replica.store.records_of(subject)
    entries = [entry for arrival, entry in records if arrival <= up_to and entry.header.kind.startswith(ITEM)]
    for entry in sorted(entries, key=lambda entry: -entry.header.generation):
        copy = found.setdefault(entry.header.space, [])
        if not copy or copy[0].header.generation == entry.header.generation:
            copy.append(entry)
    return found


def current(replica: Replica, subject: bytes) -> Item | None:
    """Return an item as the log has it now, which may be ahead of the index."""
    copies = (read_item(entries) for entries in copies_of(replica, subject).values())
    return max(copies, key=lambda item: item.updated, default=None)


def item_drafts(
    machine: Machine,
    kind: str,
    subject: bytes,
    text: str | None = None,
    fields: Fields | None = None,
    *,
    space: SpaceId = PERSONAL,
    seen: Copies | None = None,
    alone: bool = False,
    alike: bool = False,
    time: int = 0,
) -> list[Draft]:
    """Return what brings an item to this text and these fields. Call it inside `log.append_planned`, once per item.

    An item that does not exist yet starts in `space`. With `seen`, the change is made to that earlier state and
    merges with what has happened since, as when a person has had the text open in an editor.
    `alone` leaves the copies in other spaces out of it.
    `alike` is for a derived subject, whose first text another machine may write too: it then stands once.
    `time` dates a new item that was first written elsewhere.
    """
    replica, redact = machine.replica, machine.service(Capture).redact
    writer = WRITER ^ int.from_bytes(replica.me[:4])  # one process may hold several machines
    text = None if text is None else masked_text(redact(text), replica.fingerprints)
    fields = masked_values(with_texts(dict(fields or {}), redact), replica.fingerprints)
    copies = {held: one for held, one in copies_of(replica, subject).items() if held == space or not alone}
    if not copies:
        if seen or replica.generation(subject) is None:
            raise PeerError("That has been forgotten, so nothing was written.", hint="See `peer forget --list`.")
        bodies = _first_updates(time or wall_ms(), text, fields, writer, alike=alike)
        return [Draft(kind, subject, body, space) for body in bodies]
    drafts = []
    # Any member can start a copy under a subject that they know. It must not draw out the edits to one's own.
    own = {held: one for held, one in copies.items() if any(e.header.author in replica.personal.authors for e in one)}
    for held, entries in (own or copies).items():
        if replica.rosters[held].local or replica.me in replica.rosters[held].members:
            generation = entries[0].header.generation
            base = (seen or {}).get(held)
            if base and base[0].header.generation == generation:
                # This process may have written since, under its usual id.
                body = edit_item(base, wall_ms(), text, fields, int.from_bytes(os.urandom(4)))
            else:
                body = edit_item(entries, wall_ms(), text, fields, writer)
            drafts.append(Draft(entries[0].header.kind, subject, body, held, generation))
    if not drafts:
        raise PeerError("That belongs to a space that this machine has left.", hint="See `peer space`.")
    return drafts


async def write_item(
    machine: Machine,
    kind: str,
    subject: bytes,
    text: str | None = None,
    fields: Fields | None = None,
    *,
    space: SpaceId = PERSONAL,
    seen: Copies | None = None,
) -> None:
    await machine.log.append_planned(lambda: item_drafts(machine, kind, subject, text, fields, space=space, seen=seen))


async def create_item(
    machine: Machine, kind: str, text: str, fields: Fields, place: Place, speaker: Speaker, subject: bytes | None = None
) -> bytes:
    """Start an item of a project, in that project's space, and return its subject."""
    from peer.spaces.service import Spaces

    subject, space = subject or new_subject(), machine.service(Spaces).space_for(place)
    await write_item(machine, kind, subject, text, {**fields, "place": place, "speaker": speaker}, space=space)
    return subject


def _first_updates(time: int, text: str | None, fields: Fields, writer: int, *, alike: bool) -> list[bytes]:
    if not (alike and text):
        return [edit_item([], time, text, fields, writer)]
    # One text by one writer is one and the same update, whoever makes it.
    return [
        edit_item([], time, text, writer=int.from_bytes(digest(text.encode())[:4])),
        edit_item([], time, None, fields, writer),
    ]


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Change every string of a value, keys too. Structs are evidence, such as a place, and stay as they are."""
    if isinstance(value, dict):
        return {with_texts(key, change): with_texts(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_texts(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value
