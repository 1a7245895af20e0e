"""Following each checkout through its changes of remote, and concluding which remotes name one project."""

from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import pairwise

from crdt.entry import next_clock
from crdt.keys import DeviceId
from index.core.evidence import NEVER, DisjointSets, Evidence


class Checkouts:
    """The histories of one's own checkouts. A teammate's evidence has no part in them.

    `separated` holds the remotes that the owner has split from each other.
    """

    def __init__(
        self, evidence: Sequence[Evidence], machine_of: Callable[[DeviceId], DeviceId], separated: Collection[str]
    ) -> None:
        self._machine_of = machine_of
        self._separated = separated
        self._same = DisjointSets[str]()
        self._aliases: dict[tuple[DeviceId, str], set[str]] = {}
        self._histories: dict[Hashable, list[Evidence]] = {}
        self._later_remotes: dict[str, list[set[str]]] = {}  # for each checkout that left a remote, where it went
        self._earlier_remotes: dict[str, list[set[str]]] = {}
        self.history_at: dict[int, list[Evidence]] = {}  # by the id of evidence
        self.remotes: dict[int, str] = {}  # by the id of evidence: the remote whose project it belongs to
        recorded = [place for place in evidence if place.is_own and place.clock != NEVER]
        self._learn_aliases(recorded)
        self._collect_histories(recorded)
        self._follow_changes()

    def leader(self, remote: str) -> str:
        """Return the one remote that stands for all those of a project."""
        return self._same.leader(remote)

    def unaliased(self, remote: str, author: DeviceId) -> str:
        """Return the canonical form of a remote that was recorded as written, if its machine has told of one since."""
        meanings = self._aliases.get((self._machine_of(author), remote.lower()), ())
        return next(iter(meanings)) if len(meanings) == 1 else remote.lower()

    def remote_of(self, place: Evidence) -> str:
        return place.remote.lower() if place.version else self.unaliased(place.remote, place.author)

    def history_of(self, place: Evidence) -> list[Evidence]:
        """Return what was recorded in the same checkout, the earliest first."""
        if history := self._histories.get(self._key(place)):
            return history
        history = self._histories.get(self._old_key(place), []) if place.created else []
        return history if history and _was_there(place, history[-1]) else []

    def was_left(self, remote: str) -> bool:
        """Say whether some checkout has changed from this remote to another."""
        return remote in self._later_remotes

    def _learn_aliases(self, recorded: list[Evidence]) -> None:
        on_any_machine: dict[str, set[str]] = {}
        for place in recorded:
            if place.created and place.remote_alias and place.remote:
                key = self._machine_of(place.author), place.remote_alias
                self._aliases.setdefault(key, set()).add(place.remote)
                on_any_machine.setdefault(place.remote_alias, set()).add(place.remote)
        # What release 0.1.0 recorded under the same alias on two machines was one project, and stays one.
        for alias in {place.remote for place in recorded if not place.version}:
            if len(meanings := on_any_machine.get(alias, ())) == 1:
                self._join(next(iter(meanings)), alias)

    def _key(self, place: Evidence) -> Hashable:
        if place.created:
            return self._machine_of(place.author), place.inode, place.created
        return None if place.version else self._old_key(place)

    def _old_key(self, place: Evidence) -> Hashable:
        """Return all that release 0.1.0 recorded to tell one checkout from another."""
        if place.root_commit and place.folder:
            return self._machine_of(place.author), place.folder, place.root_commit
        return None

    def _collect_histories(self, recorded: list[Evidence]) -> None:
        marked: dict[Hashable, list[Evidence]] = {}
        for place in recorded:
            if place.created:
                marked.setdefault(self._old_key(place), []).append(place)
        for place in recorded:
            key = self._key(place)
            if key and not place.created:
                same = [other for other in marked.get(key, ()) if _was_there(other, place)]
                key = self._key(same[0]) if same else key
            if key:
                self._histories.setdefault(key, []).append(place)
        self.history_at = {place.id: history for history in self._histories.values() for place in history}

    def _follow_changes(self) -> None:
        chains = {
            key: list(dict.fromkeys(self.remote_of(place) for place in history if place.remote))
            for key, history in self._histories.items()
        }
        for chain in chains.values():
            for step, (before, after) in enumerate(pairwise(chain), 1):
                self._later_remotes.setdefault(before, []).append(set(chain[step:]))
                self._earlier_remotes.setdefault(after, []).append(set(chain[:step]))
        for key, chain in chains.items():
            # What a clone of a starter recorded before it got its own remote belongs with that remote.
            start = 0
            for step, (before, after) in enumerate(pairwise(chain), 1):
                if not set.intersection(*self._later_remotes[before]):
                    start = step
                elif set.intersection(*self._earlier_remotes[after]):
                    self._join(before, after)
            if chain:
                self._assign_remotes(self._histories[key], chain[start:])

    def _assign_remotes(self, history: list[Evidence], chain: list[str]) -> None:
        current = chain[0]
        for place in history:
            if self.remote_of(place) in chain:
                current = self.remote_of(place)
            self.remotes[place.id] = current

    def _join(self, first: str, second: str) -> None:
        if not (first in self._separated and second in self._separated):
            self._same.join([first, second])


def _was_there(checkout: Evidence, earlier: Evidence) -> bool:
    """Say whether a checkout already existed when some evidence was recorded."""
    return next_clock(0, checkout.created) <= earlier.clock
