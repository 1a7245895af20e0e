"""Finding assets by id, name or place, and describing them."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from crdt.errors import PeerError
from crdt.sessions import Place
from index.core.ids import AROUND_ID, printed_id
from peer.features.messaging.current_project import project_of, refuse_both
from peer.memory.queries.assets import Availability, StoredAsset, availability_of, stored_assets, uses_of
from peer.memory.view import View
from peer.runtime.times import local_time


class Target(NamedTuple):
    """What a file is attached to: a project, or else a workspace."""

    place: Place | None
    workspace: str  # its id


class UseInfo(Struct):
    """An agent's first reading of an asset, or a note on it."""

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
    state: Availability
    characters: int  # of searchable text
    remark: str
    redacted: int  # how many secrets were replaced in the stored copy
    processed: list[UseInfo]
    repeated: bool = False  # it was there already, so nothing was added


def target_named(view: View, project: str | None, workspace: str | None) -> Target | None:
    """Return the project or workspace that is named, or else the caller's project."""
    refuse_both(project, workspace)
    if workspace:
        return Target(None, view.projects.workspace_named(workspace).id)
    place = project_of(view, project)
    return Target(place, view.projects.workspace_of(place)) if place else None


def target_of(view: View, stored: StoredAsset) -> Target:
    source, asset = stored
    if source.place:
        return Target(asset.place, view.projects.workspace_of(asset.place, source.author))
    return Target(None, view.projects.workspace_now(asset.workspace))


def is_attached_to(view: View, stored: StoredAsset, target: Target) -> bool:
    if not target.place:
        return target_of(view, stored) == target
    projects = view.projects
    return not projects.identity(target.place).isdisjoint(projects.identity(stored.asset.place, stored.source.author))


def asset_named(view: View, name: str) -> StoredAsset:
    """Return the asset with an id, or the only one with a file name. An id wins over a name that looks like it."""
    assets = stored_assets(view)
    bare = name.strip(AROUND_ID)
    matches = [stored for stored in assets if bare in (printed_id(stored.source.subject), stored.source.subject.hex())]
    matches = matches or [stored for stored in assets if stored.asset.name in (name, bare)]
    if len(matches) > 1:
        ids = ", ".join(printed_id(stored.source.subject) for stored in matches)
        raise PeerError(f"{len(matches)} assets are called {name}.", hint=f"Choose one: {ids}.")
    if matches:
        return matches[0]
    source = view.resolve(name.partition(":")[0] or name)
    for stored in assets:
        if stored.source.subject == source.subject:
            return stored
    raise PeerError(f"{name} is a {source.kind}, not an asset.", hint="See `peer asset list`.")


def info_of(view: View, stored: StoredAsset) -> AssetInfo:
    source, asset = stored
    machines = view.machines
    project = view.projects.at(source.place)
    uses = [
        UseInfo(
            agent=use.speaker.agent or None,
            session=use.speaker.session or None,
            machine=machines.name(author),
            time=local_time(use.time),
            note=use.note,
        )
        for author, use in uses_of(view, source.subject)
    ]
    return AssetInfo(
        id=printed_id(source.subject),
        name=asset.name,
        size=asset.size,
        sha256=asset.sha256.hex(),
        media_type=asset.media_type,
        project=project.name if project else None,
        workspace=view.projects.workspaces[target_of(view, stored).workspace].name,
        agent=source.agent or None,
        machine=machines.name(source.author),
        time=local_time(source.ended),
        state=availability_of(view, stored),
        characters=source.said,
        remark=asset.remark,
        redacted=asset.redacted,
        processed=uses,
    )
