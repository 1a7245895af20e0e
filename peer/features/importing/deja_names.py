"""Mapping deja's name for a session to Peer's, so that a stored or forgotten session is recognised."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from crdt.forgetting import KNOWN_BY_BEGINNING, beginning
from crdt.sessions import CHUNK, session_subject
from index.core.scope import Scope
from peer.memory.queries.subjects import is_known
from peer.memory.view import View

AGENTS = {"deepseek": "dsh"}
UNNAMED = "aider", "goose"  # their own ids are missing, or come again on every machine
IDLE_SECONDS = 3600  # how long a Goose session may have been open before its first message


class SessionNames:
    def __init__(self, view: View) -> None:
        self._view = view
        self._by_start: dict[tuple[str, int], str] = {}  # sessions by agent and start time
        for agent in UNNAMED:
            for source in view.copies(Scope(agent=agent, kinds=[CHUNK])):
                if source.started:
                    self._by_start[source.agent, source.started] = source.session

    def of(self, harness: str, name: str, began: int) -> tuple[str, str]:
        """Return Peer's names for the agent and the session. `began` is the time of the first record."""
        agent = AGENTS.get(harness, harness.lower())
        same_start = self._by_start.get((agent, began))
        choices = [name.removeprefix(f"{harness}-task-")]
        if agent == "dsh":
            choices = [f"session-{name}", name]
        elif same_start and (agent == "aider" or same_start.startswith(f"{name}@")):
            choices = [same_start]
        elif agent == "goose" and re.fullmatch(r"\d{8}_\d{1,5}", name):  # Peer adds when it was created
            with suppress(OverflowError):
                time = datetime(1970, 1, 1) + timedelta(milliseconds=began)
                choices = [f"{name}@{time - timedelta(seconds=back):%H%M%S}" for back in range(IDLE_SECONDS)] + [name]
        known = (choice for choice in choices if is_known(self._view, session_subject(agent, choice)))
        return agent, next(known, choices[0])

    def is_forgotten(self, agent: str, name: str, began: int) -> bool:
        """Say whether a session that is unknown by name began at the same time as one that was forgotten."""
        if agent not in KNOWN_BY_BEGINNING or is_known(self._view, session_subject(agent, name)):
            return False
        return is_known(self._view, beginning(agent, began))
