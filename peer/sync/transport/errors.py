"""The ways in which reaching another machine can fail."""

import os
import socket

from crdt.errors import PeerError


class ConnectionBroken(PeerError):
    """The connection failed, for a reason that may pass."""

    def __init__(self, message: str = "The other machine hung up.") -> None:
        super().__init__(message, hint="Check that Peer runs there; this machine keeps trying.")


class ConnectFailed(PeerError):
    """No connection could be opened: the machine may be off or out of reach."""


def cause_of(error: OSError) -> str:
    """Return why a connection failed, in words that can follow a colon."""
    if isinstance(error, TimeoutError):
        return "no answer"
    if error.errno and not isinstance(error, socket.gaierror):
        cause = os.strerror(error.errno)
    else:
        cause = error.strerror or str(error)
    return cause.rstrip(".").lower()


class NeedsPerson(PeerError):
    """A failure that only the person can fix, such as a refused login.

    It is retried rarely, since each try adds to a server's log or may prompt the person.
    """
