"""What the background peer hands to `peer resume` and `peer handoff`."""

from msgspec import Struct

from peer.agents.kit.copies import Exchange

COPY_TOKENS, BRIEF_TOKENS = 40_000, 1500
FEWEST_COPY_TOKENS, FEWEST_BRIEF_TOKENS = 2000, 300
MOST_COPY_TOKENS, MOST_BRIEF_TOKENS = 1_000_000, 8000  # a brief is one argument, which Linux limits to 128 KB


class Plan(Struct, kw_only=True):
    """The ways to go on, the best first: reopen the session, load a copy, start from the brief."""

    id: str
    title: str
    origin: str  # the agent and the machine
    agent: str  # the one to go on in
    cwd: str
    notes: list[str]
    reopen: str = ""  # the agent's own id, when its own transcript is here
    exchanges: list[Exchange] = []
    brief: str = ""
