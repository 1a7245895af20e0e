"""Working out which session made an MCP call.

Most agents tell an MCP server no session, or keep an old one after `/clear`. But a hook names the session just before
each tool call, so the call that follows in the same project is that session's.
"""

import time
from typing import NamedTuple

from crdt.messages import Speaker
from crdt.sessions import Place

EXPECTED_SECONDS = 120  # the person may be asked to approve the call
MAX_KNOWN = 1000


class ExpectedCall(NamedTuple):
    speaker: Speaker
    root: str
    tool: str
    until: float


class SessionResolver:
    def __init__(self) -> None:
        self._expected: list[ExpectedCall] = []
        self._known: dict[str, Speaker] = {}  # by the session that a connection claims

    def expect(self, speaker: Speaker, place: Place, tool: str) -> None:
        """Note that a hook has announced a tool call."""
        if speaker.session:
            self._expected = [call for call in self._pending() if call.speaker != speaker]
            self._expected.append(ExpectedCall(speaker, place.root, tool, time.monotonic() + EXPECTED_SECONDS))

    def identify(self, claimed: Speaker, place: Place, tool: str) -> Speaker:
        """Return the session that is calling. If two sessions were about to call, the earlier answer stands."""
        if claimed.agent == "codex":  # it names its thread in every call
            return claimed
        known = self._known.get(claimed.session, claimed)
        candidates = [
            call
            for call in self._pending()
            if (call.root, call.tool) == (place.root, tool) and claimed.agent in ("", call.speaker.agent)
        ]
        candidates = [call for call in candidates if call.speaker in (known, claimed)] or candidates
        if len(candidates) != 1:
            return known
        (call,) = candidates
        self._expected.remove(call)
        if len(self._known) >= MAX_KNOWN:
            del self._known[next(iter(self._known))]
        self._known[claimed.session] = call.speaker
        return call.speaker

    def _pending(self) -> list[ExpectedCall]:
        now = time.monotonic()
        return [call for call in self._expected if call.until > now]
