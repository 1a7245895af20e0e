"""Which session is speaking over an MCP connection.

Most agents tell an MCP server no session, or keep an old one after `/clear`. But a hook names the session just before
each tool call, so the call that follows in the same project is that session's.
"""

import time
from typing import NamedTuple

from crdt.messages import Speaker
from crdt.sessions import Place

EXPECTED_SECONDS = 120  # the person may be asked to approve the call
MAX_KNOWN = 1000


class Expected(NamedTuple):
    speaker: Speaker
    root: str
    tool: str
    until: float


class Voices:
    def __init__(self) -> None:
        self._expected: list[Expected] = []
        self._known: dict[str, Speaker] = {}

    def expect(self, speaker: Speaker, place: Place, tool: str) -> None:
        if speaker.session:
            self._expected = [one for one in self._expected if one.until > time.monotonic() and one.speaker != speaker]
            self._expected.append(Expected(speaker, place.root, tool, time.monotonic() + EXPECTED_SECONDS))

    def identify(self, claimed: Speaker, place: Place, tool: str) -> Speaker:
        """With two sessions about to call at once, nothing new is concluded."""
        if claimed.agent == "codex":  # names its thread in every call
            return claimed
        now, known = time.monotonic(), self._known.get(claimed.session, claimed)
        fitting = [one for one in self._expected if (one.root, one.tool) == (place.root, tool) and one.until > now]
        fitting = [one for one in fitting if claimed.agent in ("", one.speaker.agent)]
        fitting = [one for one in fitting if one.speaker in (known, claimed)] or fitting
        if len(fitting) != 1:
            return known
        self._expected.remove(fitting[0])
        if len(self._known) >= MAX_KNOWN:
            del self._known[next(iter(self._known))]
        self._known[claimed.session] = fitting[0].speaker
        return fitting[0].speaker
