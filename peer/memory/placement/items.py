"""How far an item, a message or an asset may go."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path
from typing import NamedTuple

import msgspec

from crdt.assets import ASSET, Asset
from crdt.entry import PERSONAL, Entry, Header, SpaceId
from crdt.erasure import ERASERS
from crdt.errors import Malformed, PeerError
from crdt.items import Copy, Item, copies_in, read_item
from crdt.keys import DeviceId
from crdt.messages import BROADCAST, Broadcast
from crdt.schema import ERASED
from crdt.sessions import CHUNK, Place
from crdt.store import Store
from index.core.bodies import records_of
from index.core.copies import reach
from index.core.project_overrides import PROJECT, WORKSPACE
from peer.memory.ignored_files import is_ignored
from peer.memory.placement.audience import OWN_MACHINES, Audience, is_shared
from peer.memory.placement.policy import Policy
from peer.memory.placement.requests import SHARE
from peer.memory.placement.rules import RULES_KIND
from peer.memory.placement.sessions import SessionPlacer
from peer.memory.placement.stored import spaces_holding_all
from peer.memory.places import cache_period

QUOTED_SESSION = "source", "session"  # the fields in which a promoted note and a saved session name their session
SETTINGS_KINDS = RULES_KIND, PROJECT, WORKSPACE  # these are about memory, and are never published or withdrawn


def headers_of(store: Store, subject: bytes) -> list[Header]:
    """Return the headers of what a subject holds, in the log's order. A masked copy counts as its original."""
    rows = store.entry_rows_of(subject)
    headers = [row.entry.header for row in rows if row.state != ERASED and row.entry.header.kind not in ERASERS]
    if len(headers) < len(rows):
        masked = (entry.header for _, entry in records_of(store, subject) if entry.header.replaces)
        headers += [header for header in masked if header.kind not in ERASERS]
    return sorted((header for header in headers if header.kind != SHARE), key=lambda header: header.clock)


def is_own(policy: Policy, headers: list[Header]) -> bool:
    """Say whether this person began a subject. A teammate can date an entry earlier, but cannot make a private one."""
    own = [header for header in headers if header.author in policy.machines.own]
    return bool(own) and (own[0] is headers[0] or any(not is_shared(header.space) for header in own))


def audience_beside(policy: Policy, store: Store, subject: bytes, place: Place, author: DeviceId | None) -> Audience:
    """Return the audience for what quotes or answers a subject in a place. It goes no further than that subject."""
    headers = headers_of(store, subject)
    audience = policy.audience(place, author)
    if not headers:
        return audience
    if not is_own(policy, headers):
        theirs = Audience(PERSONAL, headers[0].space) if is_shared(headers[0].space) else OWN_MACHINES
        return theirs if audience.private == PERSONAL else audience & theirs
    own = [header for header in headers if header.author in policy.machines.own]
    spaces = {header.space for header in own}
    if own[0].kind == CHUNK and policy.is_active:
        places = SessionPlacer(policy, store).places_of(subject)
        audience = reduce(and_, (policy.capture_audience(place, own[0].author) for place in places), audience)
        spaces = spaces_holding_all(store, policy.machines, subject)
    if audience.shared and not policy.machines.is_in(audience.shared):
        spaces.add(audience.shared)  # the machine that relays it knows whether the subject is there
    return audience.limited_to(spaces)


def item_audience(policy: Policy, store: Store, fields: Mapping[str, object], author: DeviceId | None) -> Audience:
    """Return an item's audience by its project, and by the session that it was made from."""
    if not policy.is_active and not any(isinstance(fields.get(name), bytes) for name in QUOTED_SESSION):
        return OWN_MACHINES
    place = place_in(fields)
    for name in QUOTED_SESSION:
        if isinstance(session := fields.get(name), bytes):
            return audience_beside(policy, store, session, place, author)
    audience = policy.audience(place, author)
    path = fields.get("path")
    if audience.shared and isinstance(path, str) and not _is_shareable(place.root, path, cache_period()):
        return Audience(audience.private)
    return audience


class EditTargets(NamedTuple):
    spaces: list[SpaceId]  # the widest last, so that its copy counts as the latest; one may have no copy yet
    own_state: Item  # what a new copy starts from: the item without anyone else's changes
    relay_to: SpaceId | None  # a shared space that only another of the person's machines can write to


def edit_targets(
    policy: Policy, store: Store, subject: bytes, copies: Mapping[SpaceId, Copy], fields: Mapping[str, object]
) -> EditTargets:
    """Choose the copies that an edit goes to: those that today's rules allow. An edit never publishes an item."""
    is_setting = any(updates[0].header.kind in SETTINGS_KINDS for updates in copies.values())
    if (is_setting or not policy.is_active) and len(copies) == 1 and not any(map(is_shared, copies)):
        return EditTargets(list(copies), Item("", {}, 0, 0), None)
    own = policy.machines.own
    own_copies = [updates for updates in copies.values() if updates.authors <= own]
    updates = max(own_copies or copies.values(), key=lambda updates: updates[-1].header.clock)
    own_state = read_item(updates.written_by(own))
    known = {**read_item(updates).fields, **own_state.fields} | {
        name: fields[name] for name in QUOTED_SESSION if name in fields
    }
    audience = item_audience(policy, store, known, updates[0].header.author)
    has_private_copy = any(not is_shared(updates[0].header.space) for updates in own_copies)
    is_mine = has_private_copy or is_own(policy, headers_of(store, subject))
    quotes_session = any(name in known for name in QUOTED_SESSION)
    if not is_mine and not quotes_session:
        # A teammate's item is edited where it is, unless its project must not leave this machine.
        spaces = [space for space in copies if audience.private == PERSONAL or audience.allows(space)]
        if not spaces:
            hint = "Assign the project to that space again, or write a note of your own."
            raise PeerError("That is a teammate's, and a change to it would leave this machine.", hint=hint)
        if not any(map(policy.machines.is_in, spaces)):
            raise PeerError("That belongs to a space that this machine has left.", hint="See `peer space`.")
        return EditTargets(list(filter(policy.machines.is_in, spaces)), own_state, None)
    spaces = [space for space in copies if audience.allows(space) and policy.machines.is_in(space)]
    if not spaces or (is_mine and all(map(is_shared, spaces))):
        spaces.append(audience.private)
    relay_to = audience.shared if audience.shared and not policy.machines.is_in(audience.shared) else None
    return EditTargets(sorted(spaces, key=reach), own_state, relay_to)


def message_audience(policy: Policy, origin: Place, target: Place | None, author: DeviceId | None = None) -> Audience:
    """Return a broadcast's audience. One between two spaces names a project of each, so neither team gets it."""
    places = [place for place in (origin, target) if place and place != Place()] or [origin]
    return reduce(and_, (policy.audience(place, author) for place in places))


def stored_audience(policy: Policy, store: Store, subject: bytes) -> Audience | None:
    """Return today's audience for one's own item, broadcast or asset. Return None for any other subject."""
    entries = [entry for _, entry in records_of(store, subject) if entry.header.author in policy.machines.own]
    if not is_own(policy, headers_of(store, subject)):
        return None
    for entry in entries:
        author = entry.header.author
        with suppress(Malformed):
            if entry.header.kind == BROADCAST:
                message = entry.read(Broadcast)
                return message_audience(policy, message.place, message.to, author)
            if entry.header.kind == ASSET:
                return policy.audience(entry.read(Asset).place, author)
    if updates := latest_copy(entries):
        kind = updates[0].header.kind
        if kind not in SETTINGS_KINDS:
            return item_audience(policy, store, read_item(updates).fields, updates[0].header.author)
    return None


def latest_copy(entries: Iterable[Entry]) -> list[Entry]:
    """Return the updates of the copy of an item that was changed last, or none if the entries hold no item."""
    return max(copies_in(entries).values(), key=lambda updates: updates[-1].header.clock, default=[])


def place_in(fields: Mapping[str, object]) -> Place:
    with suppress(msgspec.ValidationError):
        return msgspec.convert(fields.get("place", {}), Place, from_attributes=True)
    return Place()


@lru_cache(maxsize=256)
def _is_shareable(root: str, path: str, _period: int) -> bool:
    """Say whether a document may be shared with its project: it lies inside, and git is not told to ignore it."""
    is_here = os.path.isdir(root)  # noqa: PTH112 (never raises)
    return is_here and not path.startswith("/") and not is_ignored(Path(root, path), Path(root))
