"""What the background peer hands to `peer resume` and `peer handoff`."""

from msgspec import Struct

from peer.agents.kit.transcript_writer import Exchange

# The default budget, and its limits, for a copy of a session and for a brief.
COPY_TOKENS = 40_000
FEWEST_COPY_TOKENS = 2000
MOST_COPY_TOKENS = 1_000_000
BRIEF_TOKENS = 1500
FEWEST_BRIEF_TOKENS = 300
MOST_BRIEF_TOKENS = 8000


class ResumePlan(Struct, kw_only=True):
    """The ways to continue a session. The first that is there is used: `reopen`, `exchanges` or `brief`."""

    id: str
    title: str
    origin: str  # the agent and the machine
    agent: str  # the agent that continues the session
    cwd: str
    notes: list[str]
    reopen: str = ""  # the agent's own id for the session, if it still has the transcript
    exchanges: list[Exchange] = []  # a copy, for the agent to load as a new session
    brief: str = ""
