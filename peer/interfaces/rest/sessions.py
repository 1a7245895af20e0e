"""The sessions that agents have registered. One that goes unused for a week expires."""

from msgspec import structs

from crdt.clock import wall_ms
from peer.interfaces.rest.state import SESSIONS, ApiSession
from peer.runtime.machine import Machine

IDLE_MS = 7 * 86_400_000
RENEW_MS = 3_600_000  # a session's time of use is written at most this often


def use_session(machine: Machine, id: str) -> ApiSession | None:
    """Return a session unless it has expired, and count it as used now."""
    session = SESSIONS.get(machine, id) if id.isascii() else None
    if not session or _has_expired(session):
        return None
    if abs(wall_ms() - session.used) > RENEW_MS:
        SESSIONS.put_soon(machine, id, structs.replace(session, used=wall_ms()))
    return session


async def expire_sessions(machine: Machine) -> None:
    """Delete the expired sessions. Those that have no time of use, as in Peer 0.1.0, get a week from now."""
    changes: dict[str, ApiSession | None] = {}
    for id, session in SESSIONS.all(machine).items():
        if not session.used:
            changes[id] = structs.replace(session, used=wall_ms())
        elif _has_expired(session):
            changes[id] = None
    await SESSIONS.update(machine, changes)


async def end_sessions(machine: Machine) -> None:
    await SESSIONS.update(machine, dict.fromkeys(SESSIONS.all(machine)))


def _has_expired(session: ApiSession) -> bool:
    return bool(session.used) and wall_ms() - session.used > IDLE_MS
