"""Qwen Code: one JSON Lines file for each session and each subagent. Early versions wrote Gemini CLI's documents."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from peer.agents import Agent, gemini, wiring
from peer.agents.families import genai
from peer.agents.kit.rewinds import RewindingLines, RewindingReader
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession, iso_time, json_lines, project_folder_name
from peer.agents.kit.values import milliseconds, parse, split_tags
from peer.agents.kit.whole_files import WholeFile, load_optional

_TYPED_SUBTYPES = None, "mid_turn_user_message", "realtime_message"


class Message(Struct, gc=False):
    parts: genai.Content = None


class Usage(Struct, rename="camel", gc=False):
    prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    cached_content_token_count: int | None = None
    thoughts_token_count: int | None = None
    total_token_count: int | None = None


class Outcome(Struct, rename="camel", gc=False):
    call_id: str | None = None
    status: str | None = None


class Payload(Struct, rename="camel", gc=False):
    display_text: str | None = None
    custom_title: str | None = None
    parent_session_id: str | None = None
    compressed_history: list[Message] | None = None


class Origin(Struct, rename="camel", gc=False):
    session_id: str | None = None


class Record(Struct, rename="camel", gc=False):
    type: str
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    forked_from: Origin | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    git_branch: str | None = None
    provenance: str | None = None
    model: str | None = None
    message: Message | None = None
    usage_metadata: Usage | None = None
    tool_call_result: Outcome | None = None
    system_payload: Raw = Raw(b"null")  # its shape depends on the subtype


class Reader(RewindingReader):
    rewind_marker = b'"rewind"'

    def find_undone(self, records: Iterable[Record]) -> set[str]:
        live: dict[str, None] = {}
        undone = set()
        for record in records:
            if record.subtype == "rewind" and (record.parent_uuid is None or record.parent_uuid in live):
                while live and next(reversed(live)) != record.parent_uuid:
                    undone.add(live.popitem()[0])
            if record.uuid:
                live.setdefault(record.uuid)
        return undone

    def read_record(self, record: Record, undone: set[str], out: Transcript) -> None:
        out.is_rewound = record.uuid in undone
        if record.subtype == "ui_telemetry":
            return
        if not out.session_id:
            subagent = record.is_sidechain and record.agent_id
            out.session(subagent or record.session_id or out.path.stem)
            out.parent(record.session_id, "subagent")
        if record.forked_from:
            out.parent(record.forked_from.session_id, "fork")
        out.place(record.cwd, record.git_branch)
        out.time = milliseconds(record.timestamp) or out.time
        parts = genai.parts_of(record.message.parts if record.message else None)
        if record.type == "assistant":
            _assistant(record, parts, out)
        elif record.type == "tool_result":
            _results(record.tool_call_result or Outcome(), parts, out)
        elif record.type == "user":
            if record.subtype in _TYPED_SUBTYPES and (record.is_sidechain or record.provenance in (None, "real_user")):
                display_text = _payload(record).display_text
                genai.user(out, [genai.Part(display_text)] if display_text else parts, record.uuid)
        elif record.type == "system":
            _system(record, out)
        else:
            out.unknown(record.type)


def _payload(record: Record) -> Payload:
    return parse(record.system_payload, Payload | None) or Payload()


def _assistant(record: Record, parts: list[genai.Part], out: Transcript) -> None:
    out.model(record.model)
    out.thinking("".join(part.text or "" for part in parts if part.thought))
    out.reply(genai.text_of_parts(parts), record.uuid)
    for part in parts:
        if call := part.function_call:
            genai.call(out, call.name, call.args, call.id)
    if usage := record.usage_metadata:
        prompt, cached = usage.prompt_token_count or 0, usage.cached_content_token_count or 0
        output = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        if usage.total_token_count:  # some providers count thinking as part of the answer already
            output = min(output, max(usage.total_token_count - prompt, usage.candidates_token_count or 0))
        out.usage(prompt - cached, output, cached, record.uuid)


def _results(outcome: Outcome, parts: list[genai.Part], out: Transcript) -> None:
    for part in parts:
        if response := part.function_response:
            genai.result(out, response.id or outcome.call_id, [part], failed=outcome.status in ("error", "cancelled"))


def _system(record: Record, out: Transcript) -> None:
    if record.subtype == "custom_title":
        out.title(_payload(record).custom_title)
    elif record.subtype == "parent_session":
        out.parent(_payload(record).parent_session_id, "subagent")
    elif record.subtype == "chat_compression":
        history = _payload(record).compressed_history or [Message()]
        summary, elements = split_tags(genai.text_of_parts(genai.parts_of(history[0].parts)), ("state_snapshot",))
        out.compaction(elements.get("state_snapshot", summary), record.uuid)
    elif record.subtype == "managed_session_event_v1":
        out.unknown(record.subtype)


def _runtime_folder(store: Path) -> list[Path]:
    """Return the folder that the settings move sessions to, as a list of one or none."""
    settings = load_optional(store / "settings.json", dict[str, Any]) or {}
    advanced = settings.get("advanced")
    folder = advanced.get("runtimeOutputDir") if isinstance(advanced, dict) else None
    return [Path(folder).expanduser()] if isinstance(folder, str) and folder.startswith(("/", "~/")) else []


def _write_session(copy: SessionCopy) -> WrittenSession:
    records = []
    for copied in copy.messages():
        kind, role = ("user", "user") if copied.is_user else ("assistant", "model")
        links = {
            "uuid": copied.id,
            "parentUuid": copied.parent,
            "sessionId": copy.session,
            "timestamp": iso_time(copied.time),
        }
        message = {"role": role, "parts": [{"text": copied.text}]}
        records.append({**links, "type": kind, "cwd": copy.cwd, "version": "", "message": message})
    store = copy.folder_from("QWEN_RUNTIME_DIR") or next(iter(_runtime_folder(copy.home)), copy.home)
    path = store / "projects" / project_folder_name(copy.cwd) / "chats" / f"{copy.session}.jsonl"
    return WrittenSession(copy.session, {path: json_lines(records)})


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload | None:
    """Split a failed command's report, and ignore the empty prompt event that follows each tool."""
    if payload.get("tool_name") == "run_shell_command" and isinstance(report := payload.get("error"), str):
        output, status = genai.shell_report(report)
        return {**payload, "error": output, "exit_code": status}
    if payload.get("hook_event_name") != "UserPromptSubmit":
        return payload
    prompt = payload.get("submitted_prompt") or payload.get("prompt")
    return {**payload, "prompt": prompt} if prompt else None


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}settings.json"),
        *wiring.command_hooks(f"{folder}settings.json", wiring.CLAUDE_EVENTS, timeout=10_000),
        wiring.slash_command(f"{folder}commands/recall.md", "{{args}}"),
    )


WIRING = wiring.Wiring(
    home=("$QWEN_HOME", "~/.qwen"),
    instructions=(
        "QWEN.md",
        "AGENTS.md",
        ".qwen/QWEN.local.md",
        ".qwen/rules/**/*.md",
        "~/.qwen/QWEN.md",
        "~/.qwen/AGENTS.md",
        "~/.qwen/rules/**/*.md",
    ),
    follows_imports=True,
    programs=("qwen",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".qwen/"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(
        wiring.CLAUDE_EVENTS,
        # Context from SessionStart is not kept in the transcript, so a resumed session would have lost it.
        context_events=("UserPromptSubmit", "PostToolUse", "PostToolUseFailure"),
        prepare=_prepare_payload,
    ),
    start=("qwen", "--include-directories", "{folder}", "--prompt-interactive", "{prompt}"),
    mention=wiring.escaped_mention,
    resume=("qwen", "--resume", "{id}"),
    write=_write_session,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="qwen",
    title="Qwen Code",
    stores=("~/.qwen", "$QWEN_HOME", "$QWEN_RUNTIME_DIR"),
    listed_stores=_runtime_folder,
    formats=(
        RewindingLines("projects/*/chats/*.jsonl", Record, Reader),
        RewindingLines("projects/*/chats/archive/*.jsonl", Record, Reader),
        RewindingLines("projects/*/subagents/*/agent-*.jsonl", Record, Reader, shared_depth=3),
        WholeFile("tmp/*/chats/*.json", gemini.read_json_file, rewinds=False),
    ),
    wiring=WIRING,
)
