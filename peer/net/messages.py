"""What is said before sync frames flow. Each message is a MessagePack map, so that later versions can add fields."""

from enum import StrEnum
from typing import Annotated, TypeVar

from msgspec import Meta, Struct

from crdt.body import decode
from crdt.entry import Hash, Number, Signed, SpaceId
from crdt.errors import PeerError
from crdt.frames import PROTOCOL
from crdt.roster import Name

MAX_SHARED_ADDRESSES = 64
AddressText = Annotated[str, Meta(max_length=300)]
Short = Annotated[bytes, Meta(max_length=256)]


class Message(Struct, tag=str.lower):
    pass


class Hello(Message):
    """Opens a link, between two members."""

    protocol: int
    process: Short  # random for each run, since a clone has the same key
    serial: Number  # counts the sender's hellos
    listen: AddressText = ""
    addresses: Annotated[dict[AddressText, Hash], Meta(max_length=MAX_SHARED_ADDRESSES)] = {}


class Greeting(Message):
    """Opens a guest connection."""

    protocol: int
    device: Hash
    challenge: Hash


class Evidence(Message):
    """A signature, a set of tokens, or a step of SPAKE2."""

    value: Short


class Proof(Message):
    entries: list[Signed]


class Terms(Message):
    name: Name
    space: Annotated[SpaceId, Meta(min_length=16, max_length=16)] | None = None  # the one that the sender invites to
    space_name: Name | None = None  # without `space`, the sender expects an invitation


class Devices(Message):
    names: list[Name]


class Agreed(Message):
    pass


class Reason(StrEnum):
    STRANGER = "stranger"
    REVOKED = "revoked"
    DUPLICATE = "duplicate"
    ITSELF = "itself"
    BUSY = "busy"
    UNINVITED = "uninvited"
    WRONG_CODE = "wrong-code"
    OTHER_TERMS = "other-terms"
    DECLINED = "declined"
    PROTOCOL = "protocol"


class Refusal(Message):
    """Ends a handshake. It carries no text, since it may come from anyone."""

    reason: Annotated[str, Meta(max_length=32)]
    protocol: int = PROTOCOL


EXPLANATIONS: dict[str, tuple[str, str]] = {
    Reason.STRANGER: (
        "The two machines are not paired, or one of them has been revoked.",
        "Run `peer pair` on one, then `peer pair CODE` on the other.",
    ),
    Reason.REVOKED: ("One of the two machines has been revoked.", "Run `peer leave` on that one, then pair again."),
    Reason.DUPLICATE: ("The two machines are linked already.", ""),
    Reason.ITSELF: (
        "That is this machine.",
        "Name another. If that is a copy of this one, run `peer leave` there first.",
    ),
    Reason.BUSY: ("One of the two machines has as many links as it allows.", "Try again later."),
    Reason.UNINVITED: ("That machine is not waiting to pair.", "Run `peer pair` there for a new code."),
    Reason.WRONG_CODE: ("The pairing code was wrong, and is now spent.", "Run `peer pair` again for a new code."),
    Reason.OTHER_TERMS: ("The two machines did not ask for the same space.", "Give --space on the admin's machine."),
    Reason.DECLINED: ("Pairing was declined on the other machine.", ""),
}


class Refused(PeerError):
    """Raised inside a connection, it is also told to the other side."""

    def __init__(self, reason: str) -> None:
        message, hint = EXPLANATIONS.get(reason, ("The other machine refused.", "Run `peer update` on both machines."))
        super().__init__(message, hint=hint)
        self.reason = reason


class Incompatible(Refused):
    def __init__(self, theirs: int) -> None:
        older = "this machine" if theirs > PROTOCOL else "the other machine"
        message = f"This machine speaks protocol {PROTOCOL} and the other speaks {theirs}."
        PeerError.__init__(self, message, hint=f"Run `peer update` on {older}.")
        self.reason = Reason.PROTOCOL


def is_lasting(error: PeerError | None) -> bool:
    return isinstance(error, Refused) and error.reason in (Reason.STRANGER, Reason.REVOKED, Reason.PROTOCOL)


class _Envelope(Struct):
    """All that every version of the protocol agrees on."""

    type: str = ""
    protocol: int = PROTOCOL


M = TypeVar("M", bound=Message)


def read_message(data: bytes, shape: type[M]) -> M:
    envelope = decode(data, _Envelope)
    if envelope.protocol != PROTOCOL:
        raise Incompatible(envelope.protocol)
    if envelope.type == Refusal.__struct_config__.tag:
        raise Refused(decode(data, Refusal).reason)
    return decode(data, shape)
