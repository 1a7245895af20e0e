"""The mailboxes that this machine uses, and what it knows of the objects in them.

None of it is text from sessions or notes: entries appear only as row numbers and hashes.
"""

from msgspec import Struct

from crdt.bundle import Report
from crdt.entry import SpaceId, digest
from crdt.keys import DeviceId
from peer.memory.local_state import KEEP, LocalFiles, Topic


class MailboxAddress(Struct, frozen=True, omit_defaults=True):
    """Where a mailbox is. It holds credentials, so it is kept in a private file and never printed whole."""

    location: str
    space: str | None = None  # in hex; without one, the mailbox carries every space
    endpoint: str = ""
    region: str = ""
    credentials: dict[str, str] = {}


class SectionContents(Struct):
    """What one section of a bundle holds. Its entries are given as row numbers of this machine's log."""

    space: SpaceId
    sender: DeviceId
    recipients: list[DeviceId]
    headers: set[int] = set()
    bodies: set[int] = set()
    report: Report | None = None


class KnownObject(Struct):
    """An object in a mailbox that this machine has read or written."""

    size: int
    since: int  # when it was first seen at this size, by this machine's clock; 0 marks it for deletion
    sections: list[SectionContents] = []
    damage: str = ""
    roster: bytes = b""  # if it could not be used, a digest of the members; it is read again when they change


class SyncStatus(Struct, frozen=True):
    """How the last sync with a mailbox went."""

    time: int = 0  # of the last sync that worked
    error: str = ""
    hint: str = ""


ADDRESSES = LocalFiles("mailboxes.json", on_forget=KEEP)  # a list of `MailboxAddress`
# This one is declared first, because the prefix below matches its name too.
SYNC_STATUS = Topic("mailbox visits", SyncStatus, on_forget=KEEP)  # by `mailbox_key`
OBJECTS = Topic("mailbox ", KnownObject, on_forget=KEEP, is_prefix=True)  # a topic for each mailbox, by object name


def objects_of(address: MailboxAddress) -> Topic[KnownObject]:
    """Return the topic that holds the known objects of one mailbox."""
    place = f"{address.endpoint} {address.location}"
    return OBJECTS.named(digest(place.encode()).hex()[:16])


def mailbox_key(address: MailboxAddress) -> str:
    """Return a key that is the same for all addresses of one place, whatever their credentials or space."""
    return objects_of(address).name
