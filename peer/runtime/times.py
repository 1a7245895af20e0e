"""Converting between Unix milliseconds, which Peer stores, and the times that people type and read."""

import re
from datetime import UTC, datetime

from crdt.clock import wall_ms
from crdt.errors import PeerError

UNIT_SECONDS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
LATEST_MS = 253_402_000_000_000  # the year 9999, where datetime ends


def local_time(ms: int) -> datetime:
    """Return a time for a result, in this machine's zone."""
    return datetime.fromtimestamp(min(max(ms, 0), LATEST_MS) // 1000, UTC).astimezone()


def parse_time(text: str, *, ahead: bool = False) -> int:
    """Return the Unix milliseconds of an ISO 8601 time, which is local if it has no zone, or of a span such as 3d.

    A span counts back from now, or forward with `ahead`.
    """
    if span := re.fullmatch(r"(\d{1,6}) ?([mhdw])", text.strip()):
        span_ms = int(span[1]) * UNIT_SECONDS[span[2]] * 1000
        return wall_ms() + span_ms if ahead else wall_ms() - span_ms
    try:
        return int(datetime.fromisoformat(text.strip()).timestamp() * 1000)
    except (ValueError, OverflowError) as error:
        raise PeerError(f"{text!r} is not a time.", hint="Write it as 2027-01-31, 2027-01-31T09:30 or 3d.") from error
