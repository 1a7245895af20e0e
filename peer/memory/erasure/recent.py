"""What was erased since local state was last cleared, so that a package can drop exactly what belongs to that."""

from crdt.replica import Replica
from crdt.secrets import found_in
from crdt.sessions import CHUNK, Place
from peer.memory.erasure.projects import ANY_PROJECT, records_of
from peer.memory.local_state import HasStore
from peer.memory.state import ERASURE, ErasureProgress


class RecentErasures:
    """Make it in an `on_forget` function: from the machine on the event loop, and from a view elsewhere."""

    def __init__(self, reader: HasStore) -> None:
        self._replica = Replica(reader.store)
        done = ERASURE.get(reader, "done") or ErasureProgress()
        self._headers = [erasure.entry.header for erasure in reader.store.erasures_after(done.erasure)]
        self.subjects = {header.subject for header in self._headers}  # of which anything was erased or masked
        self.authors = {header.author for header in self._headers}  # of what was erased or masked
        self.has_own_entry = not self.authors.isdisjoint(self._replica.personal.authors)

    def is_forgotten(self, subject: bytes) -> bool:
        return self._replica.generation(subject) is None

    def has_own_session(self) -> bool:
        """Say whether one of this person's sessions is among what was forgotten."""
        own_devices = self._replica.personal.authors
        own = {header.subject for header in self._headers if header.kind == CHUNK and header.author in own_devices}
        return any(map(self.is_forgotten, own))

    def holds_secret(self, text: str) -> bool:
        return bool(found_in(text.encode(errors="surrogatepass"), self._replica.fingerprints))

    def project_forgotten_at(self, place: Place | None) -> int:
        """Return when the project of a place on this machine was last forgotten, or 0. None stands for any project."""
        names = [ANY_PROJECT] if place is None else filter(None, (place.remote, place.root, place.main_root))
        return max((note.time for _, note in records_of(self._replica, names)), default=0)
