"""The copies that remain after forgetting: on other machines for now or for good, and in agents' own files."""

from collections.abc import Collection, Iterable
from pathlib import Path

from crdt.entry import Entry
from crdt.forgetting import attached
from crdt.sessions import session_subject
from index.core.machines import Machines
from peer import agents
from peer.capture.state import STREAMS, cursor_of
from peer.features.forgetting.results import Unreachable
from peer.memory.erasure.reach import Reach
from peer.memory.spaces import Spaces
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call


class Remaining:
    """Answers for one call, as the rosters stand when it is made."""

    def __init__(self, call: Call) -> None:
        self._machine = call.machine
        self._replica = UnrestrictedMemory(call).replica
        self._reach = Reach(self._replica)
        self._machines = Machines.of(self._replica)

    def sendable(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return the entries of the spaces that this machine is still in. It sends no others."""
        spaces = self._replica.shared_with(self._replica.me)
        return [entry for entry in entries if entry.header.space in spaces]

    def unreachable(self, subjects: Collection[bytes]) -> list[Unreachable]:
        name_of_space = self._machine.service(Spaces).name_of
        holders = self._reach.out_of_reach([*subjects, *map(attached, subjects)])
        return sorted(
            {Unreachable(self._machines.name(device), name_of_space(space), cause) for device, space, cause in holders}
        )

    def has_other_spaces(self) -> bool:
        """Say whether a rule names a space that only this person's other machines can erase in."""
        spaces = {rule.space for rule in self._machine.service(Spaces).rules().values()}
        return not spaces <= self._replica.rosters.keys()

    def resumed_copies(self, sessions: Collection[bytes]) -> list[str]:
        """Return the agents' files into which `peer resume` or `peer handoff` put any of these sessions."""
        paths = set()
        for key, stream in STREAMS.all(self._machine).items():
            if not (stream.parent and stream.began_as_copy):
                continue
            # The copy may be in another agent than its original, which it names only by its id.
            if any(session_subject(agent, stream.parent.session) in sessions for agent in agents.names()):
                cursor = cursor_of(self._machine, key.partition(" ")[0])
                if cursor and Path(cursor.path).exists():
                    paths.add(cursor.path)
        return sorted(paths)
