"""From deja's name for a session to Peer's, so that a session that is held or forgotten is known again."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from crdt.forgetting import KNOWN_BY_BEGINNING, beginning
from crdt.sessions import CHUNK, session_subject
from crdt.store import Store
from index.reader import Index
from index.scope import Scope

AGENTS = {"deepseek": "dsh"}
UNNAMED = "aider", "goose"  # their own ids are missing, or come again on every machine
IDLE_SECONDS = 3600  # how long a Goose session may have been open before its first message


class Names:
    def __init__(self, index: Index, store: Store) -> None:
        self._store = store
        held = (one for agent in UNNAMED for one in index.sources(Scope(agent=agent, kinds=[CHUNK])))
        self._beginnings = {(one.agent, one.started): one.session for one in held if one.started}

    def of(self, harness: str, name: str, began: int) -> tuple[str, str]:
        """Return the agent and its session. `began` is the time of the first record."""
        agent, choices = AGENTS.get(harness, harness.lower()), [name.removeprefix(f"{harness}-task-")]
        if agent == "dsh":
            choices = [f"session-{name}", name]
        elif (held := self._beginnings.get((agent, began))) and (agent == "aider" or held.startswith(f"{name}@")):
            choices = [held]
        elif agent == "goose" and re.fullmatch(r"\d{8}_\d{1,5}", name):  # Peer adds when it was created
            with suppress(OverflowError):
                time = datetime(1970, 1, 1) + timedelta(milliseconds=began)
                choices = [f"{name}@{time - timedelta(seconds=back):%H%M%S}" for back in range(IDLE_SECONDS)] + [name]
        known = (one for one in choices if self._store.holdings_of(session_subject(agent, one)))
        return agent, next(known, choices[0])

    def is_forgotten(self, agent: str, name: str, began: int) -> bool:
        """Whether a session that is unknown by name began at the very time of one that was forgotten."""
        if agent not in KNOWN_BY_BEGINNING or self._store.holdings_of(session_subject(agent, name)):
            return False
        return bool(self._store.holdings_of(beginning(agent, began)))
