"""Getting back what a damaged log has lost, and letting sync go on without what nobody has."""

from typing import Protocol

from msgspec import structs

from crdt.audit import Audit
from crdt.body import pack
from crdt.entry import Draft, Header, SpaceId
from crdt.erasure import PERMANENT, SCRUB
from crdt.remains import Lost
from crdt.repair import own_gaps
from crdt.schema import MISSING
from crdt.store import EntryRow
from index.core.machines import Machines
from peer.memory.integrity.losses import Loss, fetched, losses_of, read_again, stored_names
from peer.memory.integrity.state import DAMAGE, KEY, RULES_LOST, Damage
from peer.memory.placement.rules import RULES_KIND
from peer.runtime.machine import Machine, Service


class Copies(Protocol):
    """Where lost entries may still be found."""

    async def sync(self) -> None:
        """Sync with every machine in reach."""

    async def read_transcripts(self) -> None:
        """Return once capture has caught up."""

    def may_hold(self, header: Header) -> list[str]:
        """Return the names of the machines out of reach that may hold the entry with this header."""


class LostEntries(Service):
    async def run(self) -> None:
        """Have every sync ask for copies of the lost entries, also after a restart."""
        _ask_for_lost(self.machine)


def unresolved(machine: Machine) -> tuple[int, bool]:
    """Return how many entries were missing after the last check, and whether a rule may be among them."""
    damage = DAMAGE.get(machine, KEY) or Damage()
    return sum(not entry.harmless for entry in damage.lost), bool(RULES_LOST.get(machine, KEY))


class Recovery:
    """The work of one `peer verify` on the list of lost entries. With `accept_loss`, it waits for no more copies."""

    def __init__(self, machine: Machine, copies: Copies, accept_loss: bool) -> None:
        self._machine = machine
        self._log = machine.log
        self._copies = copies
        self._accept_loss = accept_loss
        stored = DAMAGE.get(machine, KEY)
        self._was_salvaged = stored is not None
        self.damage = stored or Damage(is_reported=True)
        self.names = stored_names(machine.folder)
        self.fetched: list[Loss] = []
        self.read_again: list[Loss] = []
        self.waiting_for: set[str] = set()  # the machines that may fill a gap in this machine's chains

    @property
    def missing(self) -> list[Lost]:
        return [entry for entry in self.damage.lost if not entry.harmless]

    def bodies_awaited(self) -> int:
        """Count the lost entries that the log lists as bodies which have yet to arrive."""
        return sum(self._without_body(entry) is not None for entry in self.damage.lost)

    async def gather(self) -> None:
        """Ask the other machines and the transcripts for what is lost, and close the gaps that they cannot fill."""
        _ask_for_lost(self._machine)
        await self._copies.sync()
        if self._was_salvaged:
            await self._copies.read_transcripts()
        closed: set[SpaceId] = set()
        for header in own_gaps(self._log):
            if header.space not in closed and await self._close_gap_before(header):
                closed.add(header.space)
        if closed:
            await self._copies.sync()

    async def settle(self, audit: Audit) -> None:
        """Note what has come back and what has not, and lift the hold on new memory once no rule can be missing."""
        log = self._log
        damage = self.damage
        from_machines = fetched(log, damage, self.names, audit.damaged)
        self.fetched = losses_of(log, from_machines, self.names)
        back = set(map(id, from_machines))
        damage.lost = [entry for entry in damage.lost if id(entry) not in back]
        from_transcripts = read_again(log, damage, self.names)
        self.read_again = losses_of(log, from_transcripts, self.names)
        for entry in from_transcripts:
            entry.harmless = True
        for hash_ in sorted(audit.corrupt_bodies - {entry.hash for entry in damage.lost}):
            if row := log.store.entry_row(hash_):  # altered, and kept because it can still be read
                damage.lost.append(Lost.of(row.entry))
        for entry in damage.lost:
            entry.harmless |= self._accept_loss or log.generation(entry.subject) is None
        if self._accept_loss:
            damage.accepted_gaps |= audit.corrupt_headers
            damage.rules_name_lost_key = False
        await self._retire_bodies()
        damage.is_reported = True
        damage.has_new_key = False
        await DAMAGE.put(self._machine, KEY, damage)
        _ask_for_lost(self._machine)
        if not (damage.rules_name_lost_key or any(entry.kind in (RULES_KIND, "") for entry in self.missing)):
            await RULES_LOST.put(self._machine, KEY, None)

    async def _close_gap_before(self, header: Header) -> bool:
        """Close a gap unless a machine that is out of reach may fill it, and say whether it was closed."""
        last_lost = structs.replace(header, sequence=header.sequence - 1)
        if not self._accept_loss and (holders := self._copies.may_hold(last_lost)):
            self.waiting_for.update(holders)
            return False
        new_hashes = await self._log.close_gap(header.space, after=last_lost.sequence)
        for entry in self.damage.lost:
            entry.hash = new_hashes.get(entry.hash, entry.hash)
        return True

    async def _retire_bodies(self) -> None:
        """Mark as erased the lost bodies that can never arrive. Every machine would show them as unsent for ever."""
        log = self._log
        own_keys = Machines.of(log).keys_of(log.me)
        drafts = []
        for entry in self.damage.lost:
            row = self._without_body(entry)
            if not row or entry.kind in PERMANENT or not log.may_erase(row.entry.header):
                continue
            header = row.entry.header
            was_never_shared = log.rosters[header.space].authors <= own_keys
            if was_never_shared or (entry.harmless and not self._copies.may_hold(header)):
                drafts.append(Draft(SCRUB, header.subject, pack(None), header.space, header.generation, (entry.hash,)))
        await log.append(drafts)

    def _without_body(self, entry: Lost) -> EntryRow | None:
        row = self._log.store.entry_row(entry.hash)
        return row if row and row.state == MISSING else None


def _ask_for_lost(machine: Machine) -> None:
    """Have syncs ask for the entries whose headers are lost. They ask for missing bodies anyway."""
    store = machine.store
    damage = DAMAGE.get(machine, KEY) or Damage()
    store.damaged |= {entry.hash for entry in damage.lost if entry.hash and not store.row_of(entry.hash)}
