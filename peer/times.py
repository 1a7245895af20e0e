"""Times at the edge. Inside they are Unix milliseconds."""

import re
from datetime import UTC, datetime

from crdt.errors import PeerError
from crdt.log import wall_ms

UNITS = {"m": 60, "h": 3600, "d": 86_400, "w": 604_800}
LATEST_MS = 253_402_000_000_000  # the year 9999, where datetime ends


def moment(ms: int) -> datetime:
    """Return a time for a result, in this machine's zone."""
    return datetime.fromtimestamp(min(max(ms, 0), LATEST_MS) // 1000, UTC).astimezone()


def parse_time(text: str, *, ahead: bool = False) -> int:
    """Read an ISO 8601 time (local when it has no zone), or a span such as 3d: ago, or else `ahead`."""
    if age := re.fullmatch(r"(\d{1,6}) ?([mhdw])", text.strip()):
        return wall_ms() + int(age[1]) * UNITS[age[2]] * (1000 if ahead else -1000)
    try:
        return int(datetime.fromisoformat(text.strip()).timestamp() * 1000)
    except (ValueError, OverflowError) as error:
        raise PeerError(f"{text!r} is not a time.", hint="Write it as 2027-01-31, 2027-01-31T09:30 or 3d.") from error
