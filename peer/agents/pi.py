"""pi: one JSON Lines file for each session."""

from peer.agents import wiring
from peer.agents.families.pi_family import Entry, Reader
from peer.agents.kit.agent import Agent
from peer.agents.kit.lines import Lines


def _wired(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}mcp.json", exposure="direct"),
        wiring.plugin(f"{folder}extensions/peer.js", "pi.js"),
        wiring.slash_command(f"{folder}prompts/recall.md"),
    )


WIRING = wiring.Wiring(
    home=("$PI_CODING_AGENT_DIR", "~/.pi/agent"),
    programs=("pi",),
    parts=(*_wired(""), wiring.SHARED_SKILL),
    project_parts=(*_wired(".pi/"), wiring.PROJECT_SKILL),
    dialect=wiring.PLUGIN,
    start=("pi", "{prompt}"),
    resume=("pi", "--session", "{id}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="pi",
    title="pi",
    stores=("~/.pi/agent/sessions", "$PI_CODING_AGENT_DIR/sessions", "$PI_CODING_AGENT_SESSION_DIR"),
    sources=(Lines("*/*.jsonl", Entry, Reader), Lines("*.jsonl", Entry, Reader)),
    wiring=WIRING,
)
