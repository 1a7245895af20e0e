"""Recording that a project was forgotten, so that each own machine can erase what only it holds of the project.

The record is a tombstone for each of those machines and each of the project's remotes and folders. Its subject names
none of them. A machine that is paired later gets no record, and keeps its own history of the project.
"""

from collections.abc import Collection, Iterable

from crdt.clock import wall_ms
from crdt.entry import Draft, Entry
from crdt.erasure import Tombstone
from crdt.forgetting import ATTACHED, own_tombstones, project_subject, tombstones
from crdt.membership import AfterRevocation
from crdt.replica import Replica
from index.core.evidence import Evidence
from index.core.machines import Machines
from index.core.projects import Project
from index.core.sources import Source
from peer.memory.erasure.targets import was_allowed_again, with_subagents
from peer.memory.view import View

ANY_PROJECT = ""  # stands where a remote or folder would, for local state that cannot tell whose it is


def record_drafts(view: View, replica: Replica, projects: Collection[Project]) -> list[Draft]:
    """Return the tombstones that record these projects as forgotten, by what no other project shares with them."""
    ids = {project.id for project in projects}
    forgotten = [place for project in projects for place in project.evidence]
    others = [place for project in view.projects.all if project.id not in ids for place in project.evidence]
    note = Tombstone(ATTACHED, wall_ms())
    drafts = []
    for device in sorted(replica.personal.members):
        keys = view.machines.keys_of(device)
        for name in sorted({ANY_PROJECT} | _names(forgotten, keys) - _names(others, keys)):
            drafts += tombstones(replica, project_subject(device, name), note)
    return drafts


def _names(places: Iterable[Evidence], keys: Collection[bytes]) -> set[str]:
    """Return the remotes of some places, and those of their folders that lie on the machine with these keys."""
    names = set()
    for place in places:
        names.add(place.remote)
        if place.author in keys:
            names.update((place.root, place.main_root))
    return names - {""}


def records_of(replica: Replica, names: Iterable[str]) -> list[tuple[Entry, Tombstone]]:
    """Return the records, meant for this machine, that a project with any of these remotes or folders was forgotten."""
    keys = Machines.of(replica).keys_of(replica.me)
    return [record for name in names for key in keys for record in own_tombstones(replica, project_subject(key, name))]


def left_over(view: View, replica: Replica) -> list[Source]:
    """Return what this machine had stored of a project before another one forgot it, without knowing of that."""
    if not records_of(replica, [ANY_PROJECT]):
        return []
    after_revocation = AfterRevocation(replica.store, replica.rosters)
    keys = view.machines.keys_of(replica.me)
    forgotten_at: dict[int, int] = {}  # the log's clock, by place
    for place in (place for project in view.projects.all for place in project.evidence if place.writer in keys):
        names = {place.remote} if place.remote else _names([place], keys)
        clocks = [entry.header.clock for entry, _ in records_of(replica, names) if entry not in after_revocation]
        if clocks:
            forgotten_at[place.id] = max(clocks)

    def is_left_over(source: Source, place: int) -> bool:
        if place not in forgotten_at or source.author not in keys or was_allowed_again(replica, source):
            return False
        return any(row.entry.header.clock < forgotten_at[place] for row in replica.store.entry_rows_of(source.subject))

    candidates = [(source, source.place) for source in view.copies()]
    candidates += [(broadcast.source, broadcast.target) for broadcast in view.broadcasts(addressed=True)]
    return with_subagents(view, [source for source, place in candidates if is_left_over(source, place)])
