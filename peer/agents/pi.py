"""pi: one JSON Lines file for each session."""

import re
from pathlib import Path

from peer.agents import Agent, wiring
from peer.agents.families.pi_family import Entry, Reader
from peer.agents.kit.lines import Lines
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession, iso_time, json_lines


def _write_session(copy: SessionCopy) -> WrittenSession:
    header = {"type": "session", "version": 3, "id": copy.session, "timestamp": iso_time(copy.started), "cwd": copy.cwd}
    counts = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite"), 0)
    usage = {**counts, "totalTokens": 0, "cost": counts | {"total": 0}}
    reply_fields = {"role": "assistant", "api": "", "provider": "", "model": "", "usage": usage, "stopReason": "stop"}
    records: list[object] = [header]
    for copied in copy.messages():
        body = {"content": [{"type": "text", "text": copied.text}], "timestamp": int(copied.time.timestamp() * 1000)}
        message = {**({"role": "user"} if copied.is_user else reply_fields), **body}
        links = {"id": copied.id, "parentId": copied.parent, "timestamp": iso_time(copied.time)}
        records.append({"type": "message", **links, "message": message})
    project = re.sub(r"[/\\:]", "-", copy.cwd.removeprefix("/"))
    folder = copy.folder_from("PI_CODING_AGENT_SESSION_DIR") or copy.home / "sessions" / f"--{project}--"
    name = f"{re.sub('[:.]', '-', iso_time(copy.started))}_{copy.session}.jsonl"
    return WrittenSession(copy.session, {folder / name: json_lines(records)})


def _untrusted(home: Path, project: Path | None) -> str:
    """Return what to do if pi does not trust the project. The decision about the nearest folder counts."""
    if not project:
        return ""
    decisions = (wiring.setting(home / "trust.json", str(folder)) for folder in (project, *project.parents))
    default = wiring.setting(home / "settings.json", "defaultProjectTrust") == "always"
    trusted = next((decision for decision in decisions if isinstance(decision, bool)), default)
    return "" if trusted else f"Open pi in {project}, and trust that folder with `/trust`."


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}mcp.json", exposure="direct"),
        wiring.plugin(f"{folder}extensions/peer.js", "pi.js"),
        wiring.slash_command(f"{folder}prompts/recall.md"),
    )


WIRING = wiring.Wiring(
    home=("$PI_CODING_AGENT_DIR", "~/.pi/agent"),
    instructions=(
        "AGENTS.override.md|AGENTS.md|CLAUDE.md",
        "~/.pi/agent/AGENTS.override.md|~/.pi/agent/AGENTS.md|~/.pi/agent/CLAUDE.md",
        "~/.pi/agent/APPEND_SYSTEM.md",
    ),
    programs=("pi",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".pi/"), wiring.PROJECT_SKILL),
    dialect=wiring.PLUGIN,
    start=("pi", "{prompt}"),
    resume=("pi", "--session", "{id}"),
    write=_write_session,
    hooks_blocked=_untrusted,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="pi",
    title="pi",
    stores=("~/.pi/agent/sessions", "$PI_CODING_AGENT_DIR/sessions", "$PI_CODING_AGENT_SESSION_DIR"),
    formats=(Lines("*/*.jsonl", Entry, Reader), Lines("*.jsonl", Entry, Reader)),
    wiring=WIRING,
)
