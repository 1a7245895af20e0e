"""Deciding which places are one project, from their evidence alone.

A remote decides. Evidence without one is placed by its checkout's history, by what its transcripts show, by its first
commit or by its folder. Each place gets one label, so none can bridge two remotes.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence

from crdt.keys import DeviceId
from index.core.checkouts import Checkouts
from index.core.evidence import Clues, DisjointSets, Evidence

Label = tuple[Hashable, ...]  # is equal for the places of one project
Folder = tuple[DeviceId, str]
Holders = dict[Label, Evidence]  # the projects that have some commit or folder, each with its earliest evidence of it


class Grouping:
    """`labels` holds each place's label by its id, and `remotes` the remote that it counts as having.

    `apart` holds the places that the owner has split from each other.
    """

    def __init__(
        self,
        evidence: Iterable[Evidence],
        machine_of: Callable[[DeviceId], DeviceId],
        clues: Clues,
        apart: Sequence[Evidence] = (),
    ) -> None:
        ordered = sorted(evidence, key=lambda place: place.age)
        self._machine_of = machine_of
        self._clues = clues
        self._own = {place.id: place for place in ordered if place.is_own}
        self._checkouts = Checkouts(ordered, machine_of, {place.remote for place in apart if place.remote})
        self._apart = {self._main_folder(place) for place in apart if not place.remote}
        self._by_commit: dict[str, Holders] = {}
        self._by_folder: dict[Folder, Holders] = {}
        self._remote_labels: set[Label] = set()
        self.labels: dict[int, Label] = {}
        self.remotes: dict[int, str] = {}
        # One's own evidence is settled first, so that nobody else's can change it.
        for is_own in True, False:
            self._settle([place for place in ordered if place.is_own == is_own])

    def label_for(self, place: Evidence) -> Label | None:
        """Return the label of the project that a place has, or would join if it were recorded now."""
        if place.id in self.labels:
            return self.labels[place.id]
        history = self._checkouts.history_of(place)
        if place.remote:
            label = self._remote_label(self._checkouts.remote_of(place))
            if label in self._remote_labels:
                return label
            if not history:
                return None
            # If another clone has left the last remote too, that was a starter, and its project may be a client's.
            was_starter = self._checkouts.was_left(self._checkouts.remote_of(history[-1]))
            return None if was_starter else self.labels[history[-1].id]
        if history:
            return self.labels[history[-1].id]
        if self._main_folder(place) in self._apart:
            return "apart", *self._main_folder(place)
        if place.root_commit:
            holders = self._by_commit.get(place.root_commit, {})
            if ("commit", place.root_commit) in holders:
                return "commit", place.root_commit
        else:
            holders = self._holders_of(self._folders(place))
        plain = [label for label in holders if label[0] == "folder"]
        return plain[0] if plain else _holder_for(place, holders)

    def _settle(self, places: list[Evidence]) -> None:
        without_remote = []
        for place in places:
            if remote := self._checkouts.remotes.get(place.id) or self._checkouts.remote_of(place):
                self._file(place, self._remote_label(remote), remote)
            else:
                without_remote.append(place)

        by_commit: list[tuple[Evidence, Label]] = []
        without_commit = []
        for place in without_remote:
            history = self._checkouts.history_at.get(place.id, [place])
            first = next((earlier for earlier in history if earlier.root_commit), None)
            if self._main_folder(place) in self._apart:
                by_commit.append((place, ("apart", *self._main_folder(place))))
            elif first:
                holder = _holder_for(first, self._by_commit.get(first.root_commit, {}))
                by_commit.append((place, holder or ("commit", first.root_commit)))
            else:
                without_commit.append(place)
        for place, label in by_commit:
            self._file(place, label)

        for group in self._folder_groups(without_commit):
            self._settle_folder_group(group)

    def _folder_groups(self, places: list[Evidence]) -> Iterable[list[Evidence]]:
        """Group the places that share a folder, or are shown by their transcripts to be of one repository."""
        sets = DisjointSets[Hashable]()
        for place in places:
            sets.join([*self._folders(place), place.id])
            if history := self._checkouts.history_at.get(place.id):
                sets.join([history[0].id, place.id])
        own_ids = {place.id for place in places if place.is_own}
        for maker, reader in self._clues.shared_commits:
            # Commits that go one way only may have come from a starter that several clients were cloned from.
            if {maker, reader} <= own_ids and (reader, maker) in self._clues.shared_commits:
                sets.join([maker, reader])
        groups: dict[Hashable, list[Evidence]] = {}
        for place in places:
            groups.setdefault(sets.leader(place.id), []).append(place)
        return groups.values()

    def _settle_folder_group(self, group: list[Evidence]) -> None:
        shown = {place.id: self._remotes_shown(place) for place in group}
        shown_by_any = {label: remote for remotes in shown.values() for label, remote in remotes.items()}
        holders = self._holders_of(folder for place in group for folder in self._folders(place))
        by_folder = None if shown_by_any else _holder_for(group[0], holders)
        for place in group:
            remotes = shown[place.id] or shown_by_any
            if len(remotes) == 1:
                self._file(place, *next(iter(remotes.items())))
            else:
                self._file(place, by_folder or ("folder", group[0].id))

    def _remotes_shown(self, place: Evidence) -> dict[Label, str]:
        written = sorted(self._clues.remotes.get(place.id, ()))
        remotes = (self._checkouts.unaliased(remote, place.author) for remote in written)
        return {self._remote_label(remote): remote for remote in remotes}

    def _file(self, place: Evidence, label: Label, remote: str = "") -> None:
        self.labels[place.id] = label
        if remote:
            self.remotes[place.id] = remote
            self._remote_labels.add(label)
        indexes = [self._by_folder.setdefault(folder, {}) for folder in self._folders(place)]
        if place.root_commit:
            indexes.append(self._by_commit.setdefault(place.root_commit, {}))
        for holders in indexes:
            _add_holder(holders, label, place)

    def _holders_of(self, folders: Iterable[Folder]) -> Holders:
        holders: Holders = {}
        for folder in folders:
            for label, place in self._by_folder.get(folder, {}).items():
                _add_holder(holders, label, place)
        return holders

    def _remote_label(self, remote: str) -> Label:
        return "remote", self._checkouts.leader(remote)

    def _main_folder(self, place: Evidence) -> Folder:
        return self._machine_of(place.author), place.folder

    def _folders(self, place: Evidence) -> list[Folder]:
        folders = place.folders.union(self._clues.worktrees.get(place.id, ()))
        on_its_machine = [(self._machine_of(place.author), folder) for folder in sorted(folders)]
        if place.remote or place.root_commit:
            return on_its_machine
        # A transcript that was copied from another machine names the folder that it was written in there.
        originals = (self._own[other] for other in sorted(self._clues.copies.get(place.id, ())) if other in self._own)
        return on_its_machine + [self._main_folder(original) for original in originals if _is_in(place, original)]


def _is_in(place: Evidence, other: Evidence) -> bool:
    return any(f"{place.root}/".startswith(f"{folder}/") for folder in other.folders)


def _add_holder(holders: Holders, label: Label, place: Evidence) -> None:
    """Keep each project's earliest evidence. Where one's own has a commit or a folder, a teammate's does not count."""
    if place.is_own:
        for other in [other for other, held in holders.items() if not held.is_own]:
            del holders[other]
    elif any(held.is_own for held in holders.values()):
        return
    if label not in holders or place.age < holders[label].age:
        holders[label] = place


def _holder_for(place: Evidence, holders: Holders) -> Label | None:
    """Choose among the projects that share a commit or a folder with a place, so that later ones change nothing.

    The place goes to the only one that came before it, or else to the first that came after it.
    """
    ordered = sorted(holders, key=lambda label: holders[label].age)
    earlier = [label for label in ordered if holders[label].age < place.age]
    if not earlier:
        return ordered[0] if ordered else None
    # The same evidence is written whenever the folder is gone, so it may also stand for a later checkout there.
    rivals = ordered if place.missing else earlier
    return earlier[0] if len(rivals) == 1 else None
