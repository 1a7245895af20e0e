"""What is known of each other machine, also while it is out of reach."""

from collections.abc import Container, Mapping
from datetime import datetime

from msgspec import Struct

from crdt.backlog import Progress, backlog
from crdt.entry import LOCAL, PERSONAL, Header, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.replica import Replica
from crdt.store import Store
from peer.times import moment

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

    def refuse(self, reason: str, count: int) -> None:
        reason = reason if reason in self.refused or len(self.refused) < MAX_REASONS else "Other damage."
        self.refused[reason] = self.refused.get(reason, 0) + count


class PeerState(Struct, frozen=True):
    """Another machine. Its backlog counts entries, as of the last exchange."""

    device: str
    name: str
    own: bool  # one of this person's machines, rather than a fellow member of a space
    via: str  # how it was last reached: "lan HOST:PORT", "ssh HOST", "lan from HOST" or "ssh from there"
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


def name_of(replica: Replica, device: DeviceId) -> str:
    cards = (replica.rosters[space].cards.get(device) for space in (PERSONAL, *replica.rosters))
    return next((card.name for card in cards if card), device.hex()[:12])


def peer_states(replica: Replica, contacts: Mapping[DeviceId, Contact], linked: Container[DeviceId]) -> list[PeerState]:
    states = []
    for device in other_machines(replica) | {device for device in contacts if device in linked}:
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
