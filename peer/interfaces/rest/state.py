"""The REST API's local state."""

from msgspec import Struct

from crdt.sessions import Place
from peer.memory.local_state import KEEP, MASK, Topic


class AgentAccess(Struct):
    """The port and token for agents. They are kept while the API is on, so that scripts outlive a restart."""

    port: int
    token: str


class ApiSession(Struct):
    """An agent that has registered, with the project that it named and the place that the name meant."""

    session: str
    agent: str
    project: str | None
    place: Place
    used: int = 0  # when it last made a request


class CompletedRequest(Struct):
    """A write that had an idempotency key. Its answer is not kept, since that may hold text that is later forgotten."""

    time: int
    id: str  # of what it made, if anything


ACCESS = Topic("api", AgentAccess, on_forget=KEEP)
ACCESS_KEY = "access"
SESSIONS = Topic("api sessions", ApiSession, on_forget=MASK)  # by session id
COMPLETED = Topic("api retries", CompletedRequest, on_forget=KEEP)  # by a digest of the key and its sender
