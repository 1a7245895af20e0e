"""Tokens let machines that have never met tell that they have a member in common. To anyone else they look random.

A token is an HMAC of a nonce. Its key is the salt of a member's first card, which only those who hold the space's
entries have seen.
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
    members = replica.rosters[space].members
    first_cards = {}
    for entry, statement in sorted(replica.store.statements(space), key=lambda pair: -pair[0].header.sequence):
        if isinstance(statement, Card) and entry.header.author in members:
            first_cards[entry.header.author] = entry
    cards = sorted(first_cards.values(), key=lambda card: (card.header.author != replica.me, card.header.clock))
    return [card.signed.payload[:SALT_SIZE] for card in cards if card.signed.payload]


def secrets_of(replica: Replica) -> Secrets:
    """Return the members' secrets for each space that this machine is in."""
    return {space: _secrets(replica, space) for space in replica.shared_with(replica.me)}


def _token(secret: bytes, nonce: bytes) -> bytes:
    return hmac.digest(secret, b"peer token\0" + nonce, "sha256")[:TOKEN_SIZE]


def tokens_for(replica: Replica, nonce: bytes) -> bytes:
    """Return this machine's tokens for a nonce. Random ones fill up the list, to hide how many members there are."""
    by_space = secrets_of(replica).values()
    interleaved = chain.from_iterable(zip_longest(*by_space))  # so that a large space crowds out no other
    secrets = [secret for secret in interleaved if secret][:TOKENS]
    padding = [os.urandom(TOKEN_SIZE) for _ in range(TOKENS - len(secrets))]
    return b"".join(sorted([_token(secret, nonce) for secret in secrets] + padding))


def spaces_in_common(secrets: Secrets, nonce: bytes, tokens: bytes) -> list[SpaceId]:
    """Return the spaces for which one of the other machine's tokens matches a known secret."""
    shown = {tokens[start : start + TOKEN_SIZE] for start in range(0, TOKENS * TOKEN_SIZE, TOKEN_SIZE)}
    return [
        space
        for space, space_secrets in secrets.items()
        if any(_token(secret, nonce) in shown for secret in space_secrets)
    ]
