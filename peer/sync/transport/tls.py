"""TLS 1.3 contexts that trust the current members' certificates, and nothing else."""

import os
import ssl
from contextlib import ExitStack, suppress
from typing import NamedTuple

from crdt.certificate import certificate_of, device_of, private_pem
from crdt.entry import LOCAL
from crdt.keys import DeviceKey
from crdt.replica import Replica


class TlsContexts(NamedTuple):
    """The three contexts that a machine needs: one for listening, and two for dialling."""

    listening: ssl.SSLContext  # a dialler shows a member's certificate, or none and is a guest
    member: ssl.SSLContext
    guest: ssl.SSLContext  # accepts any certificate, which the guest handshake then checks


class TlsContextCache:
    """Makes new contexts when a roster or the key changes, since a context cannot stop trusting a certificate."""

    def __init__(self, replica: Replica) -> None:
        self._replica = replica
        self._contexts: TlsContexts | None = None
        self._made_for: object = None

    def contexts(self) -> TlsContexts:
        certified = [roster.members & roster.cards.keys() for roster in self._replica.rosters.values()]
        made_for = self._replica.me, certified
        if not self._contexts or made_for != self._made_for:
            self._contexts = contexts_of(self._replica)
            self._made_for = made_for
        return self._contexts


def contexts_of(replica: Replica) -> TlsContexts:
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
    return TlsContexts(listening, member, _context(ssl.PROTOCOL_TLS_CLIENT, ssl.CERT_NONE))


def _context(protocol: int, verify: ssl.VerifyMode) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    context.check_hostname = False
    context.verify_mode = verify
    return context


def _identify(context: ssl.SSLContext, key: DeviceKey) -> None:
    """Load this machine's certificate and private key into a context.

    `ssl` reads keys only from paths. Pipes keep the key off the disk, and also work when the disk is full.
    """
    with ExitStack() as stack:
        paths = []
        for pem in ssl.DER_cert_to_PEM_cert(certificate_of(key)).encode(), private_pem(key):
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            os.write(writing, pem)
            os.close(writing)
            paths.append(f"/dev/fd/{reading}")
        context.load_cert_chain(paths[0], paths[1])
