"""Finding the projects whose checkouts are gone, and which may be parts of another. Only the person can be sure."""

import os

from msgspec import Struct

from index.core.projects import Project, Projects


class MergeOffer(Struct):
    into: str  # a project's id
    name: str
    projects: list[str]  # the ids of its likely parts
    command: str


def is_lost(projects: Projects, project: Project) -> bool:
    """Say whether all that is known of one's own project is a folder that is gone."""
    places = project.deciding
    if project.remote or not places[0].is_own or any(place.root_commit for place in places):
        return False
    folders_here = [place.folder for place in places if projects.is_here(place)]
    if folders_here:
        return not any(map(os.path.exists, folders_here))
    return any(place.missing for place in places)


def _lost(projects: Projects) -> list[Project]:
    """Return the lost projects, but for those that the person has deleted or split from another."""
    return [
        project
        for project in projects.all
        if not project.removed and not projects.is_set_apart(project.evidence[0]) and is_lost(projects, project)
    ]


def likely_parts(projects: Projects, whole: Project, lost: list[Project] | None = None) -> list[Project]:
    """Return the lost projects that have the same name as a project, or share a commit with it or with one of those."""
    others = [project for project in (_lost(projects) if lost is None else lost) if project.id != whole.id]
    namesakes = [project for project in others if project.name.casefold() == whole.name.casefold()]
    places = {place for project in (whole, *namesakes) for place in project.places}
    linked = {place for pair in projects.clues.shared_commits if not places.isdisjoint(pair) for place in pair}
    return [project for project in others if project in namesakes or not linked.isdisjoint(project.places)]


def merge_offers(projects: Projects) -> list[MergeOffer]:
    """Return an offer for each name that has likely parts. There is none where two repositories have that name."""
    lost = _lost(projects)
    if not lost:
        return []
    by_name: dict[str, list[Project]] = {}
    for project in sorted(projects.all, key=lambda project: project.evidence[0].age):
        by_name.setdefault(project.name.casefold(), []).append(project)
    lost_ids = {project.id for project in lost}
    wholes = []
    for namesakes in by_name.values():
        known = [project for project in namesakes if project.id not in lost_ids]
        if len(known) <= 1:
            wholes.append((known or namesakes)[0])
    offers = []
    offered: set[str] = set()
    for whole in sorted(wholes, key=lambda project: project.id in lost_ids):
        parts = [] if whole.id in offered else [part.id for part in likely_parts(projects, whole, lost)]
        if parts:
            offered.update(parts)
            offers.append(MergeOffer(whole.id, whole.name, parts, f"peer projects gather {whole.id}"))
    return offers
