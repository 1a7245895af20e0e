"""pi: one JSON Lines file for each session."""

import re
from pathlib import Path

from peer.agents import wiring
from peer.agents.families.pi_family import Entry, Reader
from peer.agents.kit.agent import Agent
from peer.agents.kit.copies import Copy, Written, as_lines, iso
from peer.agents.kit.lines import Lines


def _written(copy: Copy) -> Written:
    header = {"type": "session", "version": 3, "id": copy.session, "timestamp": iso(copy.started), "cwd": copy.cwd}
    counts = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    usage = {**counts, "totalTokens": 0, "cost": counts | {"total": 0}}
    answered = {"role": "assistant", "api": "", "provider": "", "model": "", "usage": usage, "stopReason": "stop"}
    records: list[object] = [header]
    for one in copy.messages():
        said = {"content": [{"type": "text", "text": one.text}], "timestamp": int(one.time.timestamp() * 1000)}
        message = {**({"role": "user"} if one.is_user else answered), **said}
        linked = {"id": one.id, "parentId": one.parent, "timestamp": iso(one.time)}
        records.append({"type": "message", **linked, "message": message})
    project = re.sub(r"[/\\:]", "-", copy.cwd.removeprefix("/"))
    folder = copy.named("PI_CODING_AGENT_SESSION_DIR") or copy.home / "sessions" / f"--{project}--"
    name = f"{re.sub('[:.]', '-', iso(copy.started))}_{copy.session}.jsonl"
    return Written(copy.session, {folder / name: as_lines(records)})


def _untrusted(home: Path, project: Path | None) -> str:
    """The decision about the nearest folder counts."""
    if not project:
        return ""
    decisions = (wiring.setting(home / "trust.json", str(folder)) for folder in (project, *project.parents))
    usual = wiring.setting(home / "settings.json", "defaultProjectTrust") == "always"
    trusted = next((one for one in decisions if isinstance(one, bool)), usual)
    return "" if trusted else f"Open pi in {project}, and trust that folder with `/trust`."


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
    write=_written,
    held_back=_untrusted,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="pi",
    title="pi",
    stores=("~/.pi/agent/sessions", "$PI_CODING_AGENT_DIR/sessions", "$PI_CODING_AGENT_SESSION_DIR"),
    sources=(Lines("*/*.jsonl", Entry, Reader), Lines("*.jsonl", Entry, Reader)),
    wiring=WIRING,
)
