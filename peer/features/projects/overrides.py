"""Writing what a person says about a project. It names places, and never moves or erases memory."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import structs

from crdt.entry import LOCAL, new_subject
from crdt.sessions import Place
from index.core.evidence import Evidence
from index.core.project_overrides import APART, CHOSEN, MEMBER, PLACE_FIELDS, PROJECT, ROOT, Member
from index.core.projects import Project
from index.core.sources import number_of
from peer.memory.capture_settings import is_excluded
from peer.memory.placement.audience import OWN_MACHINES, THIS_MACHINE, Audience
from peer.memory.queries.places import local_only_places
from peer.memory.view import View
from peer.memory.writer import ItemChange, Writer
from peer.runtime.machine import Machine

Fields = Mapping[str, object]


def _member_fields(prefix: str, places: Iterable[Evidence]) -> dict[str, Member]:
    members = (Member(*place.key) for place in places)
    return {f"{prefix}{number_of(member)}": member for member in members}


class Overrides:
    """Plans changes to projects as a view shows them. `Writer.write` stores the changes."""

    def __init__(self, machine: Machine, view: View) -> None:
        self._machine = machine
        self._writer = Writer(machine)
        self._projects = view.projects
        self._local_only = local_only_places(view)

    def change(self, project: Project, fields: Fields) -> ItemChange:
        """Set only these fields, so that another machine's change to a different one also stands."""
        anchor = self.anchor(project)
        latest = project.overrides[-1] if project.overrides else None
        if latest and latest.space == self._audience([anchor]).private:
            return ItemChange(PROJECT, latest.subject, fields=fields)
        return self.start([anchor], fields)

    def start(self, places: Sequence[Evidence], fields: Fields, root: Evidence | None = None) -> ItemChange:
        """Make one project of some places. `root` is its folder on this machine."""
        members = _member_fields(MEMBER, places) | _member_fields(CHOSEN, places)
        if root:
            members[f"{ROOT}{number_of(self._projects.my_machine)}"] = Member(*root.key)
        return self._new_item(places, {**members, **fields})

    def merge(self, kept: Project, added: Sequence[Evidence], root: Evidence | None = None) -> ItemChange:
        """Bring places, and their projects, into a project that keeps its id, name and workspace."""
        fields = {"id": kept.id, "name": kept.name, "workspace": kept.workspace, "removed": 0}
        return self.start([self.anchor(kept), *added], fields, root)

    def undo(self, project: Project) -> list[ItemChange]:
        """Leave a project's places to what their evidence says."""
        changes = []
        for override in project.overrides:
            item = self._writer.current(override.subject)
            names = [name for name in item.fields if name.startswith(tuple(PLACE_FIELDS.values()))] if item else []
            if names:
                changes.append(ItemChange(PROJECT, override.subject, fields=dict.fromkeys(names)))
        return changes

    def separate(self, project: Project) -> list[ItemChange]:
        """Make a project of each remote, and of each folder without one, unless only one would result."""
        parts = {place.remote or (place.author, place.folder): place for place in project.deciding if place.is_own}
        if not self._projects.would_split(project, (Member(*place.key) for place in parts.values())):
            return []
        # Each part has an item of its own, which is forgotten with it and goes no further than it does.
        return [self._new_item([place], _member_fields(APART, [place])) for place in parts.values()]

    def anchor(self, project: Project) -> Evidence:
        """Return the place by which to name a project: its earliest that the other machines may learn of, if any."""
        return next(filter(self._may_be_named, project.deciding), project.evidence[0])

    def _new_item(self, places: Sequence[Evidence], fields: Fields) -> ItemChange:
        place = self._projects.place_among(places[:1])  # so that forgetting the project forgets this too
        return ItemChange(PROJECT, new_subject(), None, {**fields, "place": place}, start_in=self._audience(places))

    def _audience(self, places: Iterable[Evidence]) -> Audience:
        return OWN_MACHINES if all(map(self._may_be_named, places)) else THIS_MACHINE

    def _may_be_named(self, evidence: Evidence) -> bool:
        """Say whether one's other machines may learn a place's folders and remote."""
        if evidence.id in self._local_only:
            return False
        if self._projects.is_here(evidence):
            place = structs.replace(evidence.place, cwd=evidence.root, missing=False)
        elif evidence.remote:
            place = Place(remote=evidence.remote, remote_alias=evidence.remote_alias)
        else:
            return True
        return self._writer.audience_of(place).widest != LOCAL and not is_excluded(self._machine, place)
