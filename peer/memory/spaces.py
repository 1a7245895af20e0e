"""Spaces as the rest of a peer needs them: their names, their rules, and the policy that follows from those."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import TypeVar

import msgspec

from crdt.entry import LOCAL, PERSONAL, Draft, Entry, SpaceId
from crdt.errors import PeerError
from crdt.items import copies_in, edit_item, new_writer, read_item
from crdt.membership import missing_cards, written_after_revocation
from crdt.replica import Replica
from crdt.roster import STATEMENTS
from crdt.scrubs import masked_values
from crdt.store import Store
from crdt.transaction import Change, Local
from index.core.ids import printed_id
from index.core.machines import Machines
from peer.memory.capture_settings import CaptureSettings
from peer.memory.integrity.state import KEY, RULES_LOST
from peer.memory.placement.folders import KnownFolders
from peer.memory.placement.policy import Policy
from peer.memory.placement.rules import RULES, RULES_KIND, UNREADABLE, Rule
from peer.memory.placement.sessions import SessionPlacer
from peer.memory.placement.state import BEGINNINGS, FOLDERS, SESSIONS, SessionPlaces
from peer.memory.placement.withdrawal import Withdrawer
from peer.runtime.machine import Machine, Service

BUILT_IN = {"personal": PERSONAL, "local": LOCAL}
SHORTEST_SPACE_ID = 8
T = TypeVar("T")


class Spaces(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        # Held while sessions are placed or moved, since each step goes on from what the last one stored.
        self.placing = asyncio.Lock()
        self._rules: tuple[object, dict[str, Rule] | None] = None, None
        self._policy: tuple[object, Policy] | None = None
        machine.watchers.append(self._on_announcement)

    async def run(self) -> None:
        """Give each space this machine's card, without which its members could not link to it."""
        log = self.machine.log

        def matters(change: Change) -> bool:
            return any(entry.header.kind in STATEMENTS or entry.header.subject == RULES for entry in change.added)

        with self.machine.changes(matters) as changed:
            while await changed.wait():
                changed.clear()
                self._look_at_folders()
                if missing_cards(log):
                    await log.append_planned(lambda: missing_cards(log))

    def _on_announcement(self, what: str) -> None:
        if what == "settings":
            self._look_at_folders()

    def _look_at_folders(self) -> None:
        """Note the private folders as soon as they are named, before anyone can rename them."""
        with suppress(PeerError):  # whatever next reads broken settings reports them
            self.policy()

    def rules(self) -> dict[str, Rule]:
        """Return the rules by the field that holds each. One that cannot be read keeps everything local."""
        return self._rules_if_any() or {}

    def _rules_if_any(self) -> dict[str, Rule] | None:
        replica = self.machine.replica
        updates = _updates_of_rules(replica)
        if not updates:
            return None
        state = [update.hash for update in updates], set(replica.personal.revoked)
        if self._rules[0] != state:
            item = read_item(_trusted(replica, updates))
            self._rules = state, {name: _rule(value) for name, value in item.fields.items()}
        return self._rules[1]

    async def write_rules(self, changes: Mapping[str, Rule | None]) -> None:
        """Add, replace or remove rules. Unlike other items, they heed no entry from another space."""
        log = self.machine.log

        def plan() -> list[Draft]:
            generation = log.erasers.generation(RULES, log.me, {PERSONAL: log.personal})
            if generation is None:
                raise PeerError("The rules have been forgotten, so none can be written.")
            fields = masked_values(dict(changes), log.fingerprints)
            writer = new_writer()
            body = edit_item(_trusted(log, _updates_of_rules(log)), log.now(), None, fields, writer)
            return [Draft(RULES_KIND, RULES, body, PERSONAL, generation)]

        async with self.placing:
            await log.append_planned(plan)
            self._look_at_folders()

    def policy(self) -> Policy:
        """Return the policy for the rules, the exclusions and the rosters as they are now."""
        replica = self.machine.replica
        rules = {"": UNREADABLE} if RULES_LOST.get(replica, KEY) else self._rules_if_any()
        exclusions = self.machine.settings(CaptureSettings).exclude
        state = rules, exclusions, replica.me, dict(replica.rosters), list(replica.fingerprints)
        if not self._policy or self._policy[0] != state:
            folders = self._policy[1].folders if self._policy else KnownFolders(FOLDERS.all(self.machine))
            listed = None if rules is None else rules.values()
            policy = Policy(listed, exclusions, Machines.of(replica), list(replica.fingerprints), folders)
            self._policy = state, policy
            folders.set_named(policy.private_folders())
            if folders.unsaved and self.machine.writable:
                self.machine.finish_in_background(self.machine.log.append(local=self.unsaved_rows()))
        return self._policy[1]

    def unsaved_rows(self, placer: SessionPlacer | None = None) -> Local:
        """Return what placing has learnt of folders and of some sessions, to be stored with its chunks."""
        replica = self.machine.replica
        folders = self.policy().folders
        unsaved, folders.unsaved = folders.unsaved, {}
        rows = FOLDERS.rows(replica, unsaved)
        if not placer:
            return rows
        known = {subject.hex(): state for subject, state in placer.states.items() if state != SessionPlaces()}
        return {**rows, **SESSIONS.rows(replica, known), **BEGINNINGS.rows(replica, placer.beginnings)}

    async def planning(self, plan: Callable[[Policy, Store], T], policy: Policy | None = None) -> T:
        """Run something that reads sessions or looks at folders, off the event loop."""
        chosen = policy or self.policy()

        def run() -> T:
            with closing(Store.open(self.machine.log_path)) as store:
                return plan(chosen, store)

        return await asyncio.to_thread(run)

    async def withdraw_narrowed(self, placer: SessionPlacer) -> None:
        """Take back the start of each turn that went on into a more private project. Call it holding `placing`."""

        def plan(policy: Policy, store: Store) -> list[Draft]:
            withdrawer = Withdrawer(policy, store)
            plans = (withdrawer.session(subject, start=start) for subject, start in placer.narrowed.items())
            return [draft for withdrawal in plans for draft in withdrawal.drafts]

        if placer.narrowed:
            await self.machine.log.append(await self.planning(plan))

    def name_of(self, space: SpaceId) -> str:
        for name, built_in in BUILT_IN.items():
            if space == built_in:
                return name
        roster = self.machine.replica.rosters.get(space)
        names = [roster.name] if roster else [rule.space_name for rule in self.rules().values() if rule.space == space]
        return next(filter(None, names), printed_id(space))

    def named(self, name: str, *, or_in_rules: bool = False) -> SpaceId:
        """Return the space with this name or id, of those that this machine is in, or also of those that rules name."""
        if name.lower() in BUILT_IN:
            return BUILT_IN[name.lower()]
        replica = self.machine.replica
        joined = [space for space in replica.shared_with(replica.me) if space != PERSONAL]
        if or_in_rules:
            joined += {rule.space for rule in self.rules().values()} - {*joined, *BUILT_IN.values(), *replica.rosters}
        by_id = [space for space in joined if len(name) >= SHORTEST_SPACE_ID and space.hex().startswith(name.lower())]
        matching = by_id or [space for space in joined if self.name_of(space).casefold() == name.casefold()]
        if len(matching) == 1:
            return matching[0]
        if matching:
            ids = ", ".join(map(printed_id, matching))
            raise PeerError(f"{len(matching)} spaces are called {name}.", hint=f"Name one by its id: {ids}.")
        names = ", ".join([*BUILT_IN, *map(self.name_of, joined)])
        raise PeerError(f"This machine is in no space called {name}.", hint=f"Its spaces: {names}.")


def _updates_of_rules(replica: Replica) -> list[Entry]:
    return copies_in(entry for _, entry in replica.store.records_of(RULES)).get(PERSONAL, [])


def _trusted(replica: Replica, updates: list[Entry]) -> list[Entry]:
    late = written_after_revocation(replica)
    return [update for update in updates if update.hash not in late]


def _rule(value: object) -> Rule:
    try:
        return msgspec.convert(value, Rule)
    except msgspec.ValidationError:
        return UNREADABLE
