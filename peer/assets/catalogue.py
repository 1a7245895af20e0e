"""Assets as the index knows them."""

from datetime import datetime
from operator import attrgetter
from typing import NamedTuple

import msgspec
from msgspec import Struct

from crdt.assets import Asset, Use
from crdt.errors import PeerError
from crdt.sessions import Place
from index.reader import AROUND_ID, Index, printed_id
from index.scope import Scope
from index.sources import Source
from peer.assets.pieces import State, state_of
from peer.line.copies import by_subject
from peer.times import moment


class Stored(NamedTuple):
    source: Source
    asset: Asset  # without its text


class Target(NamedTuple):
    """What a file is attached to: a project, or else a workspace's id."""

    place: Place | None
    workspace: str


class Processed(Struct):
    agent: str | None
    session: str | None
    machine: str
    time: datetime
    note: str


class AssetInfo(Struct):
    id: str
    name: str
    size: int
    sha256: str
    media_type: str
    project: str | None
    workspace: str
    agent: str | None
    machine: str
    time: datetime
    state: State
    characters: int  # of searchable text
    remark: str
    redacted: int  # how many secrets were replaced in the stored copy
    processed: list[Processed]
    repeated: bool = False  # it was there already, so nothing was added


def stored_assets(index: Index, scope: Scope) -> list[Stored]:
    """Return the visible ones, the latest first."""
    condition, values = scope.condition()
    query = (
        f"SELECT facts, sources.* FROM assets CROSS JOIN sources ON source = id WHERE {condition} ORDER BY ended DESC"
    )
    rows = ((Source(*source), facts) for facts, *source in index.db.execute(query, values))
    return [
        Stored(one, msgspec.msgpack.decode(facts, type=Asset)) for one, facts in rows if scope.visibility.allows(one)
    ]


def target_of(index: Index, stored: Stored) -> Target:
    projects, (source, asset) = index.projects, stored
    if source.place:
        return Target(asset.place, projects.workspace_of(asset.place, source.author))
    return Target(None, projects.workspace_now(asset.workspace))


def is_at(index: Index, stored: Stored, target: Target) -> bool:
    if not target.place:
        return target_of(index, stored) == target
    identity = index.projects.identity
    return not identity(target.place).isdisjoint(identity(stored.asset.place, stored.source.author))


def distinct_assets(index: Index, scope: Scope) -> list[Stored]:
    return list(by_subject(index, stored_assets(index, scope), attrgetter("source")).values())


def asset_named(index: Index, scope: Scope, name: str) -> Stored:
    """Take an id as it was printed, or a file's name when only one asset has it. No name hides an id."""
    assets, bare = distinct_assets(index, scope), name.strip(AROUND_ID)
    named = [one for one in assets if bare in (printed_id(one.source.subject), one.source.subject.hex())]
    named = named or [one for one in assets if one.asset.name in (name, bare)]
    if len(named) > 1:
        ids = ", ".join(printed_id(one.source.subject) for one in named)
        raise PeerError(f"{len(named)} assets are called {name}.", hint=f"Choose one: {ids}.")
    if not named:
        source = index.resolve(name.partition(":")[0] or name, scope)
        if not (named := [one for one in assets if one.source.subject == source.subject]):
            raise PeerError(f"{name} is a {source.kind}, not an asset.", hint="See `peer asset list`.")
    return named[0]


def described_asset(index: Index, scope: Scope, stored: Stored) -> AssetInfo:
    (source, asset), machines = stored, index.machines
    rows = index.db.execute("SELECT space, author, use FROM asset_uses WHERE subject = ?", (source.subject,))
    uses = {
        (author, msgspec.msgpack.decode(use, type=Use))
        for space, author, use in rows
        if scope.visibility.allows(source._replace(space=space, author=author))
    }
    project = index.projects.at(source.place)
    return AssetInfo(
        id=printed_id(source.subject),
        name=asset.name,
        size=asset.size,
        sha256=asset.sha256.hex(),
        media_type=asset.media_type,
        project=project.name if project else None,
        workspace=index.projects.workspaces[target_of(index, stored).workspace].name,
        agent=source.agent or None,
        machine=machines.name(source.author),
        time=moment(source.ended),
        state=state_of(index.store, source.subject, asset),
        characters=source.said,
        remark=asset.remark,
        redacted=asset.redacted,
        processed=[
            Processed(
                use.speaker.agent or None, use.speaker.session or None, machines.name(by), moment(use.time), use.note
            )
            for by, use in sorted(uses, key=lambda pair: pair[1].time)
        ],
    )
