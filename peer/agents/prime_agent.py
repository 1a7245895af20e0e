"""prime-agent: pi's format. Its one tool runs a Python cell, so commands and edits are found inside those."""

from pathlib import Path

from peer.agents import Agent, wiring
from peer.agents.families import pi_family
from peer.agents.families.pi_family import Block, Entry, Message
from peer.agents.kit import tools
from peer.agents.kit.lines import FilteredLines, Lines
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import text_of

# A subagent's usage is counted in its own session, so its attribution to the parent is left out.
_OWN_ENTRIES = "child_usage_attributed session_state agent_status git_state service_tier_change"


class Reader(pi_family.Reader):
    bookkeeping = pi_family.Reader.bookkeeping | set(_OWN_ENTRIES.split())

    def call(self, block: Block, out: Transcript) -> None:
        code = text_of(tools.fields_of(block.arguments).get("code")).strip()
        first, _, rest = code.partition("\n")
        if block.name != "ipython":
            super().call(block, out)
        elif first.split()[:1] in (["%%bash"], ["%%sh"]):
            out.command(rest, block.id)
        elif code and all(line.startswith("!") for line in code.splitlines()):
            out.command("\n".join(line[1:] for line in code.splitlines()), block.id)
        else:
            out.tool(block.name, code, block.id, own='call_tool("peer"' in code.replace("'", '"'))

    def result(self, message: Message, out: Transcript) -> None:
        details = pi_family.details_of(message)
        message.is_error = message.is_error or details.get("status") in ("error", "aborted")
        super().result(message, out)
        changes: list[Change] = [
            (text_of(diff["path"]), text_of(diff.get("newStr")), text_of(diff.get("oldStr")))
            for diff in details.get("diffs") or ()
        ]
        if changes:
            id = f"{message.tool_call_id} edits"
            out.edit(changes, id)
            out.result(id)


def _is_session(path: Path) -> bool:
    return path.name != "semantic-edges.jsonl"


WIRING = wiring.Wiring(
    home=("$PRIME_AGENT_CODING_AGENT_DIR", "~/.prime/agent"),
    programs=("prime-agent",),
    parts=(
        wiring.mcp("settings.json", type="stdio"),
        wiring.plugin("extensions/peer.ts", "pi.js"),
        wiring.SHARED_SKILL,
    ),
    dialect=wiring.PLUGIN,
    start=("prime-agent", "{prompt}"),
    resume=("prime-agent", "--resume", "{id}"),
    checked=wiring.Checked.DOCUMENTATION,
)

AGENT = Agent(
    name="prime-agent",
    title="prime-agent",
    stores=(
        "~/.prime/agent",
        "$PRIME_AGENT_CODING_AGENT_DIR",
        "$PRIME_AGENT_SESSION_DIR",
        "$PRIME_AGENT_CODING_AGENT_SESSION_DIR",
    ),
    formats=(
        Lines("sessions/*.jsonl", Entry, Reader),
        Lines("sessions/*/*.jsonl", Entry, Reader),
        Lines("*-*-*-*-*.jsonl", Entry, Reader),  # where the store is the folder of sessions itself
        FilteredLines("session-artifacts/**/sub-*/*.jsonl", Entry, Reader, _is_session, shared_depth=1),
    ),
    wiring=WIRING,
)
