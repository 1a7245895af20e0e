"""The messages that machines exchange besides sync frames: handshakes, refusals and signals.

Each is a MessagePack map, so that later versions can add fields. Tags and field names are part of the protocol.
"""

from enum import StrEnum
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from crdt.body import decode
from crdt.entry import Hash, Number, Signed, SpaceId
from crdt.errors import PeerError
from crdt.frames import PROTOCOL
from crdt.roster import Name

MAX_SHARED_ADDRESSES = 64
MAX_CONTENTS = 64 << 10
MAX_SIGNAL = 64 << 10
MAX_SIGNALS = 64  # the most that are kept from one link
AddressText = Annotated[str, Meta(max_length=300)]
ShortBytes = Annotated[bytes, Meta(max_length=256)]


class HandshakeMessage(Struct):
    pass


class Hello(HandshakeMessage, tag="hello"):
    """The first message of a link between two members."""

    protocol: int
    process: ShortBytes  # random for each run, since a copy of a machine has the same key
    serial: Number  # counts the sender's hellos
    listen: AddressText = ""
    addresses: Annotated[dict[AddressText, Hash], Meta(max_length=MAX_SHARED_ADDRESSES)] = {}


class GuestHello(HandshakeMessage, tag="greeting"):
    """The first message of a guest connection, on which the dialler shows no certificate."""

    protocol: int
    device: Hash
    challenge: Hash


class AuthStep(HandshakeMessage, tag="evidence"):
    """One step of authentication: a signature, a set of tokens, or a SPAKE2 message."""

    value: ShortBytes


class Credentials(HandshakeMessage, tag="proof"):
    """Roster entries which show that the sender is a member."""

    entries: list[Signed]


class PairingOffer(HandshakeMessage, tag="terms"):
    """What the sender wants to share: everything, or one space."""

    name: Name
    space: Annotated[SpaceId, Meta(min_length=16, max_length=16)] | None = None  # the one that the sender invites to
    space_name: Name | None = None  # without `space`, the sender expects an invitation
    everything: bool = False  # over SSH: the person asked for a full pairing by name, whatever was shared before
    wants_contents: bool = False  # over SSH: the person will be asked, and is to be told what the host holds


class MachineNames(HandshakeMessage, tag="devices"):
    """The sender's own machines, which a pairing would bring along."""

    names: list[Name]
    contents: Annotated[str, Meta(max_length=MAX_CONTENTS)] = ""  # what the sender's memory holds, if that was wanted


class Agreed(HandshakeMessage, tag="agreed"):
    """The sender is ready for the next step."""


class RefusalReason(StrEnum):
    STRANGER = "stranger"
    REVOKED = "revoked"
    DUPLICATE = "duplicate"
    ITSELF = "itself"
    BUSY = "busy"
    UNINVITED = "uninvited"
    WRONG_CODE = "wrong-code"
    OTHER_TERMS = "other-terms"
    DECLINED = "declined"
    NOT_NEW = "not-new"
    PROTOCOL = "protocol"


class RefusalMessage(HandshakeMessage, tag="refusal"):
    """Ends a handshake. It carries no text, since it may come from anyone."""

    reason: Annotated[str, Meta(max_length=32)]
    protocol: int = PROTOCOL


EXPLANATIONS: dict[str, tuple[str, str]] = {
    RefusalReason.STRANGER: (
        "The two machines are not paired, or one of them has been revoked.",
        "Run `peer pair` on one, then `peer pair CODE` on the other.",
    ),
    RefusalReason.REVOKED: (
        "One of the two machines has been revoked.",
        "Run `peer leave` on that one, then pair again.",
    ),
    RefusalReason.DUPLICATE: ("The two machines are linked already.", ""),
    RefusalReason.ITSELF: (
        "That is this machine.",
        "Name another. If that is a copy of this one, run `peer leave` there first.",
    ),
    RefusalReason.BUSY: ("One of the two machines has as many links or callers as it allows.", "Try again later."),
    RefusalReason.UNINVITED: ("That machine is not waiting to pair.", "Run `peer pair` there for a new code."),
    RefusalReason.WRONG_CODE: (
        "The pairing code was wrong, and is now spent.",
        "Run `peer pair` again for a new code.",
    ),
    RefusalReason.OTHER_TERMS: (
        "The two machines did not ask for the same space.",
        "Run `peer pair --space NAME` on an admin's machine, and enter the command that it prints on the other.",
    ),
    RefusalReason.NOT_NEW: (
        "The two machines have met before, and shared only a space or parted by a revocation. Nothing was sent.",
        "To share one space, add --space NAME. To share all of both memories, add --everything. "
        "A machine that was revoked must first run `peer leave`.",
    ),
    RefusalReason.DECLINED: ("Pairing was declined on the other machine.", ""),
}


class HandshakeRefused(PeerError):
    """One side refused a handshake. When this is raised inside `Channel.handshake`, the other side is told."""

    def __init__(self, reason: str) -> None:
        message, hint = EXPLANATIONS.get(reason, ("The other machine refused.", "Run `peer update` on both machines."))
        super().__init__(message, hint=hint)
        self.reason = reason


class ProtocolMismatch(HandshakeRefused):
    """The two machines speak different versions of the protocol."""

    def __init__(self, theirs: int) -> None:
        older = "this machine" if theirs > PROTOCOL else "the other machine"
        message = f"This machine speaks protocol {PROTOCOL} and the other speaks {theirs}."
        PeerError.__init__(self, message, hint=f"Run `peer update` on {older}.")
        self.reason = RefusalReason.PROTOCOL


def is_permanent(error: PeerError | None) -> bool:
    """Return whether an error is a refusal that trying again would not change."""
    permanent = RefusalReason.STRANGER, RefusalReason.REVOKED, RefusalReason.PROTOCOL
    return isinstance(error, HandshakeRefused) and error.reason in permanent


class _Envelope(Struct):
    """The fields that every version of the protocol can read."""

    type: str = ""
    protocol: int = PROTOCOL


M = TypeVar("M", bound=HandshakeMessage)


def read_message(data: bytes, shape: type[M]) -> M:
    """Decode a message of the expected type. Raise if it is a refusal, or of another version of the protocol."""
    envelope = decode(data, _Envelope)
    if envelope.protocol != PROTOCOL:
        raise ProtocolMismatch(envelope.protocol)
    if envelope.type == RefusalMessage.__struct_config__.tag:
        raise HandshakeRefused(decode(data, RefusalMessage).reason)
    return decode(data, shape)


class Signal(Struct, frozen=True):
    """A small value that linked machines show each other and never store, such as who is at work right now."""

    topic: Annotated[str, Meta(max_length=32)]
    space: SpaceId
    value: Annotated[bytes, Meta(max_length=MAX_SIGNAL)]


Signals = dict[tuple[str, SpaceId], Signal]  # the latest of each topic and space
