"""pi: one JSON Lines file for each session."""

from peer.agents.kit.agent import Agent
from peer.agents.kit.lines import Lines
from peer.agents.kit.pi_family import Entry, Reader

AGENT = Agent(
    name="pi",
    title="pi",
    stores=("~/.pi/agent/sessions", "$PI_CODING_AGENT_DIR/sessions", "$PI_CODING_AGENT_SESSION_DIR"),
    sources=(Lines("*/*.jsonl", Entry, Reader), Lines("*.jsonl", Entry, Reader)),
)
