"""What is known of each other machine, also while it is out of reach."""

from collections.abc import Container, Mapping
from datetime import datetime

from msgspec import Struct, structs

from crdt.backlog import Progress, backlog
from crdt.entry import LOCAL, Header, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.replica import Replica
from crdt.store import Store
from peer.devices.names import name_of
from peer.times import moment

MAILBOX = "mailbox "  # begins the `via` of a machine that was last heard from there
CONTACTS = "contact"  # the local topic, keyed by device
MAX_REASONS = 16


class NeedsPerson(PeerError):
    """Trying again soon would only fill a server's log, or pester the person with prompts."""


class Contact(Struct, omit_defaults=True):
    via: str = ""
    last_exchange: int = 0
    sent: int = 0
    received: int = 0
    progress: dict[SpaceId, Progress] = {}
    error: str = ""
    hint: str = ""
    needs_person: bool = False
    refused: dict[str, int] = {}  # entries and frames that were set aside, by reason

    def holds(self, header: Header) -> bool:
        return self.progress.get(header.space, Progress()).reach.get(header.author, 0) >= header.sequence

    def with_report(self, location: str, time: int, progress: Mapping[SpaceId, Progress]) -> "Contact":
        """Return this, and what the heads that the machine left in a mailbox add to it."""
        latest = time > self.last_exchange
        merged = dict(self.progress)
        for space, reported in progress.items():
            known = merged.get(space, reported)
            reach = dict(sorted([*known.reach.items(), *reported.reach.items()]))  # each author's highest
            merged[space] = Progress(reach, (reported if latest else known).owed)
        contact = structs.replace(self, progress=merged)
        if latest:
            contact.via, contact.last_exchange = MAILBOX + location, time
            if not self.needs_person:  # that it cannot be dialled is no news
                contact.error = contact.hint = ""
        return contact

    def refuse(self, reason: str, count: int) -> None:
        reason = reason if reason in self.refused or len(self.refused) < MAX_REASONS else "Other damage."
        self.refused[reason] = self.refused.get(reason, 0) + count


class PeerState(Struct, frozen=True):
    """Another machine. Its backlog counts entries, as of the last exchange."""

    device: str
    name: str
    own: bool  # one of this person's machines, rather than a fellow member of a space
    via: str  # "lan HOST:PORT", "ssh HOST", "lan from HOST", "ssh from there" or "mailbox PLACE"
    linked: bool
    last_exchange: datetime | None
    sent: int  # entries, ever
    received: int
    to_send: int
    to_receive: int
    error: str
    hint: str
    needs_person: bool  # the error will not pass by itself
    refused: dict[str, int]

    @property
    def by_mailbox(self) -> bool:
        return self.via.startswith(MAILBOX)


def stored_contacts(store: Store) -> dict[DeviceId, Contact]:
    return {bytes.fromhex(device): contact for device, contact in store.locals(CONTACTS, Contact).items()}


def members(replica: Replica) -> set[DeviceId]:
    """Return every key that may link, this machine's included: a clone has it too."""
    return {device for space, roster in replica.rosters.items() if space != LOCAL for device in roster.members}


def other_machines(replica: Replica) -> set[DeviceId]:
    """Return the other members, without the keys that have been handed over to a successor."""
    rosters = replica.rosters.values()
    others = members(replica) - {replica.me}
    return {device for device in others if all(len(roster.successors(device)) == 1 for roster in rosters)}


def has_space_in_common(replica: Replica, device: DeviceId) -> bool:
    """The members of a space that this machine has left may still link, but only to hear of that."""
    return not set(replica.shared_with(device)).isdisjoint(replica.shared_with(replica.me))


def peer_states(replica: Replica, contacts: Mapping[DeviceId, Contact], linked: Container[DeviceId]) -> list[PeerState]:
    states = []
    fellows = {device for device in other_machines(replica) if has_space_in_common(replica, device)}
    for device in fellows | {device for device in contacts if device in linked}:
        contact = contacts.get(device, Contact())
        owed = backlog(replica, device, contact.progress)
        state = PeerState(
            device=device.hex(),
            name=name_of(replica, device),
            own=device in replica.personal.members,
            via=contact.via,
            linked=device in linked,
            last_exchange=moment(contact.last_exchange) if contact.last_exchange else None,
            sent=contact.sent,
            received=contact.received,
            to_send=owed.to_send,
            to_receive=owed.to_receive,
            error=contact.error,
            hint=contact.hint,
            needs_person=contact.needs_person,
            refused=dict(contact.refused),
        )
        states.append(state)
    return sorted(states, key=lambda state: (state.name, state.device))
