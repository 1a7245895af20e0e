"""Tokens by which machines that never met can tell that they have a member in common. To others they are noise.

A token is keyed by the salt of a device's first card, which only those who hold a space's entries have seen.
"""

import hmac
import os
from itertools import chain, zip_longest

from crdt.entry import SALT_SIZE, SpaceId
from crdt.replica import Replica
from crdt.roster import Card

TOKENS = 24
TOKEN_SIZE = 6
Secrets = dict[SpaceId, list[bytes]]


def _secrets(replica: Replica, space: SpaceId) -> list[bytes]:
    """Return the members' secrets: this machine's first, then the oldest, which the most machines know."""
    members, first = replica.rosters[space].members, {}
    for entry, statement in sorted(replica.store.statements(space), key=lambda pair: -pair[0].header.sequence):
        if isinstance(statement, Card) and entry.header.author in members:
            first[entry.header.author] = entry
    cards = sorted(first.values(), key=lambda card: (card.header.author != replica.me, card.header.clock))
    return [card.signed.payload[:SALT_SIZE] for card in cards if card.signed.payload]


def secrets_of(replica: Replica) -> Secrets:
    return {space: _secrets(replica, space) for space in replica.shared_with(replica.me)}


def _token(secret: bytes, occasion: bytes) -> bytes:
    return hmac.digest(secret, b"peer token\0" + occasion, "sha256")[:TOKEN_SIZE]


def tokens_for(replica: Replica, occasion: bytes) -> bytes:
    """Return tokens that are good for one occasion, padded so that they show no count."""
    by_space = secrets_of(replica).values()
    secrets = [secret for secret in chain.from_iterable(zip_longest(*by_space)) if secret][:TOKENS]
    padding = [os.urandom(TOKEN_SIZE) for _ in range(TOKENS - len(secrets))]
    return b"".join(sorted([_token(secret, occasion) for secret in secrets] + padding))


def spaces_in_common(secrets: Secrets, occasion: bytes, tokens: bytes) -> list[SpaceId]:
    shown = {tokens[start : start + TOKEN_SIZE] for start in range(0, TOKENS * TOKEN_SIZE, TOKEN_SIZE)}
    return [space for space, known in secrets.items() if any(_token(secret, occasion) in shown for secret in known)]
