"""Crush: one SQLite database in each project, and a list of those projects in the home."""

import os
import re
import sqlite3
from pathlib import Path
from typing import Any

from msgspec import Struct

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.databases import Database, decode_rows
from peer.agents.kit.hook_event import HookReply, When
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds
from peer.agents.kit.whole_files import load_optional

_EXIT = re.compile(r"(?:^|\n)Exit code (-?\d{1,10})$")
_UNTITLED = "New Session", "Untitled Session"


class Data(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str = ""
    input: Any = None
    finished: bool = True
    tool_call_id: str | None = None
    content: str | None = None
    is_error: bool = False
    command: str | None = None
    output: str | None = None
    exit_code: int | None = None


class Part(Struct, gc=False):
    type: str
    data: Data


class Project(Struct):
    path: str
    data_dir: str


class Projects(Struct):
    projects: list[Project] = []


def markers(db: sqlite3.Connection) -> sqlite3.Cursor:
    """Return the change markers. They count finished messages too, since Crush's times are whole seconds."""
    return db.execute(
        "SELECT s.id, s.title, s.completion_tokens, count(m.rowid), max(m.updated_at), count(m.finished_at)"
        " FROM sessions AS s LEFT JOIN messages AS m ON m.session_id = s.id"
        " WHERE s.id NOT LIKE 'title-%' GROUP BY s.id ORDER BY s.updated_at DESC"
    )


def read_session(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    session = dict(db.execute("SELECT * FROM sessions WHERE id = ?", (id,)).fetchone())
    out.session(id)
    out.place(_project_of(out.path.parent))
    out.parent(session.get("parent_session_id"), "subagent")
    out.title(None if session["title"] in _UNTITLED else session["title"])
    query = "SELECT * FROM messages WHERE session_id = ? ORDER BY created_at, rowid"
    for row, parts in decode_rows(db.execute(query, (id,)), "parts", list[Part], out):
        message = dict(row)
        out.time = milliseconds(message["created_at"])
        text = "\n".join(part.data.text or "" for part in parts if part.type == "text")
        if message.get("is_summary_message") or message["id"] == session.get("summary_message_id"):
            out.compaction(text, message["id"])
        elif message["role"] == "user":
            out.prompt(text, message["id"])
        elif message["role"] == "assistant":
            out.model(message.get("model"))
            out.reply(text, message["id"])
        for part in parts:
            _part(part.type, part.data, out)
    out.usage(session.get("prompt_tokens"), session.get("completion_tokens"), id="last")


def _part(kind: str, data: Data, out: Transcript) -> None:
    if kind == "tool_call":
        if data.finished or data.input:
            tools.call(out, data.name, data.input, data.id)
    elif kind == "tool_result":
        _result(data, out)
    elif kind == "shell_command":  # run by the person
        out.command(data.command or "")
        out.result(None, data.output or "", exit=data.exit_code)
    elif kind == "reasoning":
        out.thinking(data.thinking or "")
    elif kind not in ("text", "finish", "image_url", "binary"):
        out.unknown(f"part {kind}")


def _result(data: Data, out: Transcript) -> None:
    id = data.tool_call_id
    text = data.content or ""
    status = None
    if out.pending_kind(id) == COMMAND and "\n\n<cwd>" in text:  # older versions leave a result's name empty
        text = text.rpartition("\n\n<cwd>")[0].rstrip("\n")
    if not out.pending_kind(id):  # its call was cut off before it was saved
        out.tool(data.name, "", id)
    if out.pending_kind(id) == COMMAND and not data.is_error:
        if match := _EXIT.search(text):
            text = text[: match.start()]
            status = int(match[1])
        elif not text.endswith("Command was aborted before completion") and "Background shell" not in text[:200]:
            status = 0
    out.result(id, text, exit=status, failed=data.is_error)


def _listed_projects(folder: Path) -> list[Project]:
    return (load_optional(folder / "projects.json", Projects) or Projects()).projects


def _project_of(folder: Path) -> str | None:
    if folder.name == ".crush":
        return str(folder.parent)
    for store in [*AGENT.outline.stores_named_by(os.environ), *AGENT.outline.home_stores()]:
        for project in _listed_projects(store):
            if Path(project.data_dir) == folder:
                return project.path
    return None


def _format_reply(answer: HookReply) -> object:
    """Format a reply. It never says `allow`, which would skip the person's own permission prompt."""
    fields = {"decision": "deny", "reason": answer.refusal} if answer.refusal else {"context": answer.context}
    return {"version": 1, **fields}


def _wiring_parts(settings: str | tuple[str, ...]) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(settings, ("mcp", "peer"), type="stdio"),
        wiring.Item(wiring.Role.HOOKS, settings, ("hooks", "PreToolUse"), {"command": "{hook}", "timeout": 10}),
    )


WIRING = wiring.Wiring(
    home=("$CRUSH_GLOBAL_CONFIG", "$XDG_CONFIG_HOME/crush", "~/.config/crush"),
    instructions=(
        "AGENTS.md",
        "CRUSH.md",
        "CRUSH.local.md",
        "CLAUDE.md",
        "CLAUDE.local.md",
        "GEMINI.md",
        ".cursorrules",
        ".cursor/rules/**/*",
        ".github/copilot-instructions.md",
    ),
    programs=("crush",),
    parts=(*_wiring_parts("crush.json"), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts((".crush.json", "crush.json")), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(
        {"PreToolUse": When.BEFORE_TOOL},
        context_events=("PreToolUse",),
        reply=_format_reply,
        prepare=lambda payload: {"hook_event_name": payload.get("event"), **payload},
    ),
    start=("crush", "run", "{prompt}"),
    resume=("crush", "--session", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="crush",
    title="Crush",
    stores=("~/.local/share/crush", "$XDG_DATA_HOME/crush", "$CRUSH_GLOBAL_DATA", "{project}/.crush"),
    listed_stores=lambda store: [Path(project.path, project.data_dir) for project in _listed_projects(store)],
    formats=(Database("crush.db", markers, read_session),),
    wiring=WIRING,
)
