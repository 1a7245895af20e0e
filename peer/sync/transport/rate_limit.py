"""Limiting how many signatures strangers can make this machine check."""

from collections.abc import Callable
from time import monotonic

from peer.sync.transport.messages import HandshakeRefused, RefusalReason

CHECKS_PER_SECOND = 400
CHECKS_PER_SECOND_PER_HOST = 100
BURST_SECONDS = 30  # this many seconds' worth may come at once
_ALL_HOSTS = ""


class RateLimit:
    """A leaky bucket for each host, and one for all hosts together."""

    def __init__(self, now: Callable[[], float] = monotonic) -> None:
        self._now = now
        self._empty_at: dict[str, float] = {}  # when each bucket will have drained

    def spend(self, host: str, checks: int) -> None:
        """Count signature checks that a host is about to cause, or refuse if they would pass a limit."""
        now = self._now()
        self._empty_at = {bucket: time for bucket, time in self._empty_at.items() if time > now}
        rates = {host: CHECKS_PER_SECOND_PER_HOST, _ALL_HOSTS: CHECKS_PER_SECOND}
        filled = {bucket: self._empty_at.get(bucket, now) + checks / rate for bucket, rate in rates.items()}
        if max(filled.values()) > now + BURST_SECONDS:
            raise HandshakeRefused(RefusalReason.BUSY)
        self._empty_at |= filled
