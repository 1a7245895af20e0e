"""From deja's name for a session to Peer's, so that a session that is held or forgotten is known again."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from crdt.sessions import CHUNK, session_subject
from crdt.store import Store
from index.reader import Index
from index.scope import Scope

AGENTS = {"deepseek": "dsh"}
IDLE_SECONDS = 3600  # how long a Goose session may have been open before its first message


class Names:
    def __init__(self, index: Index, store: Store) -> None:
        self._store = store
        self._launches = {one.started: one.session for one in index.sources(Scope(agent="aider", kinds=[CHUNK]))}

    def of(self, harness: str, name: str, began: int) -> tuple[str, str]:
        """Return the agent and its session. `began` is the time of the first record."""
        agent, choices = AGENTS.get(harness, harness.lower()), [name.removeprefix(f"{harness}-task-")]
        if agent == "dsh":
            choices = [f"session-{name}", name]
        elif agent == "aider" and began in self._launches:  # it has no ids of its own
            choices = [self._launches[began]]
        elif agent == "goose" and re.fullmatch(r"\d{8}_\d{1,5}", name):  # Peer adds when it was created
            with suppress(OverflowError):
                time = datetime(1970, 1, 1) + timedelta(milliseconds=began)
                choices = [f"{name}@{time - timedelta(seconds=back):%H%M%S}" for back in range(IDLE_SECONDS)] + [name]
        known = (one for one in choices if self._store.holdings_of(session_subject(agent, one)))
        return agent, next(known, choices[0])
