"""Spaces as the rest of a peer needs them: where new memory goes, and whose memory a caller may see."""

import os
from collections.abc import Mapping

import msgspec

from crdt.entry import LOCAL, PERSONAL, Draft, SpaceId
from crdt.errors import PeerError
from crdt.items import edit_item, read_item
from crdt.membership import marked, missing_cards
from crdt.roster import STATEMENTS
from crdt.scrubs import masked_values
from crdt.sessions import Place
from index.scope import Visibility
from peer.api.call import Face
from peer.items import copies_of
from peer.machine import Machine, Service
from peer.spaces.policy import Trust, authors_allowed, keys_of_machine
from peer.spaces.rules import CATCH_ALL, RULES, RULES_KIND, Rule, space_by

BUILT_IN = {"personal": PERSONAL, "local": LOCAL}


class Spaces(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._rules: tuple[object, dict[str, Rule]] = None, {}

    async def run(self) -> None:
        """Give each space this machine's card, without which its members could not link to it."""
        log = self.machine.log
        with self.machine.changes(lambda change: any(one.header.kind in STATEMENTS for one in change.added)) as changed:
            while await changed.wait():
                changed.clear()
                if missing_cards(log):
                    await log.append_planned(lambda: missing_cards(log))

    def rules(self) -> dict[str, Rule]:
        """Return the rules by the field that holds each. One that cannot be read keeps everything local."""
        replica = self.machine.replica
        entries = copies_of(replica, RULES).get(PERSONAL, [])
        if not entries:
            return {}
        if self._rules[0] != (state := ([entry.hash for entry in entries], set(replica.personal.revoked))):
            suspect = marked(replica)
            item = read_item(entry for entry in entries if entry.hash not in suspect)
            self._rules = state, {name: _rule(value) for name, value in item.fields.items()}
        return self._rules[1]

    async def write_rules(self, changes: Mapping[str, Rule | None]) -> None:
        """Unlike other items, the rules heed no other space, and build on nothing that a revoked machine wrote."""
        log = self.machine.log

        def plan() -> list[Draft]:
            entries, suspect = copies_of(log, RULES).get(PERSONAL, []), marked(log)
            generation = log.erasers.generation(RULES, log.me, {PERSONAL: log.personal})
            if generation is None:
                raise PeerError("The rules have been forgotten, so none can be written.")
            trusted = [entry for entry in entries if entry.hash not in suspect]
            fields = masked_values(dict(changes), log.fingerprints)
            body = edit_item(trusted, log.now(), None, fields, writer=int.from_bytes(os.urandom(4)))
            return [Draft(RULES_KIND, RULES, body, PERSONAL, generation)]

        await log.append_planned(plan)

    def space_for(self, place: Place) -> SpaceId:
        """Return the space for something new. What belongs in a space that this machine is not in stays local."""
        replica = self.machine.replica
        if not (rules := self.rules()):
            return PERSONAL
        space = space_by(rules.values(), place, keys_of_machine(replica, replica.me), replica.fingerprints)
        return space if space == PERSONAL or space in replica.shared_with(replica.me) else LOCAL

    def visibility(self, face: Face) -> Visibility:
        trust = self.machine.settings(Trust)
        origins = {Face.HOOK: trust.inject, Face.MCP: trust.mcp, Face.REST: trust.mcp}.get(face, trust.search)
        return Visibility(authors_allowed(self.machine.replica, origins), suspects=face is not Face.HOOK)

    def own(self) -> Visibility:
        return Visibility(self.machine.replica.personal.authors)

    def name_of(self, space: SpaceId) -> str:
        roster = self.machine.replica.rosters.get(space)
        built_in = next((name for name, known in BUILT_IN.items() if known == space), "")
        return built_in or (roster and roster.name) or space.hex()[:12]

    def named(self, name: str) -> SpaceId:
        """Return the space with this name or id, of those that this machine is in."""
        replica = self.machine.replica
        joined = [space for space in replica.shared_with(replica.me) if space != PERSONAL]
        found = [space for space in joined if len(name) >= 8 and space.hex().startswith(name.lower())]
        found = found or [space for space in joined if self.name_of(space).casefold() == name.casefold()]
        if name.lower() in BUILT_IN or len(found) == 1:
            return BUILT_IN.get(name.lower(), found[0] if found else PERSONAL)
        if found:
            ids = ", ".join(space.hex()[:12] for space in found)
            raise PeerError(f"{len(found)} spaces are called {name}.", hint=f"Name one by its id: {ids}.")
        names = ", ".join([*BUILT_IN, *map(self.name_of, joined)])
        raise PeerError(f"This machine is in no space called {name}.", hint=f"Its spaces: {names}.")


def _rule(value: object) -> Rule:
    try:
        return msgspec.convert(value, Rule)
    except msgspec.ValidationError:
        return Rule(LOCAL, 0, pattern=CATCH_ALL * 2)  # unlike `*` itself, this outranks other patterns
