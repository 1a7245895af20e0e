"""TLS 1.3 contexts that trust the current members' certificates, and nothing else."""

import os
import ssl
from contextlib import ExitStack, suppress
from typing import NamedTuple

from crdt.certificate import certificate_of, device_of, private_pem
from crdt.entry import LOCAL
from crdt.keys import DeviceKey
from crdt.replica import Replica


class Contexts(NamedTuple):
    """Trust cannot be taken out of a context, so they are made anew when a roster or the key changes."""

    listening: ssl.SSLContext  # a dialler shows a member's certificate, or none and is a guest
    member: ssl.SSLContext
    guest: ssl.SSLContext  # accepts any certificate, for the handshake inside to judge


class Trust:
    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._made: tuple[object, Contexts] | None = None

    def contexts(self) -> Contexts:
        rosters = self._replica.rosters.values()
        basis = self._replica.me, [roster.members & roster.cards.keys() for roster in rosters]
        if not self._made or self._made[0] != basis:
            self._made = basis, contexts_of(self._replica)
        return self._made[1]


def contexts_of(replica: Replica) -> Contexts:
    pinned = {
        card.certificate
        for space, roster in replica.rosters.items()
        for device, card in roster.cards.items()
        if space != LOCAL and device in roster.members and device_of(card.certificate) == device
    }
    listening = _context(ssl.PROTOCOL_TLS_SERVER, ssl.CERT_OPTIONAL)
    listening.num_tickets = 0  # a resumed session would skip the check of the certificate
    member = _context(ssl.PROTOCOL_TLS_CLIENT, ssl.CERT_REQUIRED)
    for context in listening, member:
        _identify(context, replica.key)
        for certificate in pinned:
            with suppress(ssl.SSLError):
                context.load_verify_locations(cadata=certificate)
    return Contexts(listening, member, _context(ssl.PROTOCOL_TLS_CLIENT, ssl.CERT_NONE))


def _context(protocol: int, verify: ssl.VerifyMode) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = verify
    return context


def _identify(context: ssl.SSLContext, key: DeviceKey) -> None:
    """`ssl` reads keys only from paths. Those of pipes keep this one off the disk, which may also be full."""
    with ExitStack() as stack:
        paths = []
        for pem in ssl.DER_cert_to_PEM_cert(certificate_of(key)).encode(), private_pem(key):
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            os.write(writing, pem)
            os.close(writing)
            paths.append(f"/dev/fd/{reading}")
        context.load_cert_chain(paths[0], paths[1])
