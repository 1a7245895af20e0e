"""Gemini CLI: a JSON Lines file of messages and patches for each session; before 0.40, one JSON document."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any
from zlib import crc32

from msgspec import Struct, field

from peer.agents import Agent, wiring
from peer.agents.families import genai
from peer.agents.kit import tools
from peer.agents.kit.hook_event import HookReply, When
from peer.agents.kit.rewinds import RewindingLines, RewindingReader
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession, iso_time, json_lines
from peer.agents.kit.values import milliseconds, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, load, load_optional

_ENDED = frozenset(("success", "error", "cancelled"))
_ACKNOWLEDGEMENTS = "Got it. Thanks for the additional context!", "Got it. Thanks for the context!"


class ToolCall(Struct, gc=False):
    name: str = ""
    id: str | None = None
    args: Any = None
    status: str = "success"
    result: genai.Content = None


class Tokens(Struct, gc=False):
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    thoughts: int | None = None
    tool: int | None = None


class Thought(Struct, gc=False):
    description: str | None = None


class Record(Struct, rename="camel", gc=False):
    """A header, a message or a patch. The older document is a header that holds its messages."""

    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    summary: str | None = None
    directories: list[str] | None = None
    messages: "list[Record] | None" = None

    id: str | None = None
    type: str | None = None
    timestamp: str | float | None = None
    content: genai.Content = None
    display_content: genai.Content = None
    thoughts: list[Thought] | None = None
    tool_calls: list[ToolCall] | None = None
    tokens: Tokens | None = None
    model: str | None = None

    set: "Record | None" = field(default=None, name="$set")
    rewind_to: str | None = field(default=None, name="$rewindTo")
    patch: Any = field(default=None, name="$patch")  # only trims the model's context, so it is ignored


class Projects(Struct):
    projects: dict[str, str] = {}


class Reader(RewindingReader):
    subagent: bool = False
    seen: dict[int, int] = field(default_factory=dict)  # for each piece written, checksums of its name and content

    rewind_marker = b'"$rewindTo"'

    def find_undone(self, records: Iterable[Record]) -> set[str]:
        live: dict[str, None] = {}
        undone: set[str] = set()
        for record in records:
            for message in (record.set or record).messages or [record]:
                if message.id:
                    live.setdefault(message.id)
                    undone.discard(message.id)
            while record.rewind_to in live:
                undone.add(live.popitem()[0])
        return undone

    def read_record(self, record: Record, undone: set[str], out: Transcript) -> None:
        if not out.session_id:
            self._start_session(record, out)
        if record.type:
            out.is_rewound = record.id in undone
            self._message(record, out)
        elif header := record.set or (record if record.session_id or record.messages else None):
            if header.summary and not self.subagent:  # a subagent's summary is its result
                out.title(header.summary)
            for message in header.messages or ():
                # A list that replaces the history repeats earlier messages, shortened to fit the context.
                if _checksum(f"{message.id} text") not in self.seen:
                    out.is_rewound = message.id in undone
                    self._message(message, out)
        elif record.rewind_to is None and record.patch is None:
            out.unknown("without a type")

    def _start_session(self, header: Record, out: Transcript) -> None:
        out.session(header.session_id or out.path.stem)
        folder = out.path.parent
        self.subagent = header.kind == "subagent"
        if folder.name != "chats" and folder.parent.name == "chats":
            out.parent(folder.name, "subagent")
            folder = folder.parent
        out.place(_project_root(folder.parent, header))

    def _is_new(self, message: Record, piece: str, content: str = "") -> bool:
        """Return whether a piece of a message is new or changed, and remember it.

        Gemini CLI writes the whole message again whenever it gains a piece.
        """
        key, value = _checksum(f"{message.id} {piece}"), _checksum(content)
        if message.id and self.seen.get(key) == value:
            return False
        self.seen[key] = value
        return True

    def _message(self, message: Record, out: Transcript) -> None:
        out.time = milliseconds(message.timestamp) or out.time
        if message.type == "user":
            parts = genai.parts_of(message.display_content or message.content)
            if self._is_new(message, "text", genai.text_of_parts(parts)):
                genai.user(out, parts, message.id)
        elif message.type in ("gemini", "qwen", "model"):
            self._assistant(message, out)
        elif message.type not in ("info", "error", "warning"):
            out.unknown(message.type)

    def _assistant(self, message: Record, out: Transcript) -> None:
        out.model(message.model)
        text = genai.text_of_parts(genai.parts_of(message.content))
        if self._is_new(message, "text", text) and text not in _ACKNOWLEDGEMENTS:
            for thought in message.thoughts or ():
                out.thinking(thought.description or "")
            out.reply(text, message.id)
        if (usage := message.tokens) and self._is_new(message, "tokens"):
            uncached = (usage.input or 0) + (usage.tool or 0) - (usage.cached or 0)
            out.usage(uncached, (usage.output or 0) + (usage.thoughts or 0), usage.cached, message.id)
        for number, call in enumerate(message.tool_calls or ()):
            if call.name == "complete_task":
                if self._is_new(message, f"call {call.id or number}"):
                    out.reply(_final_report(call.args), call.id)
                continue
            if self._is_new(message, f"call {call.id or number}"):
                genai.call(out, call.name, call.args, call.id)
            if call.status in _ENDED and self._is_new(message, f"result {call.id or number}"):
                genai.result(out, call.id, genai.parts_of(call.result), failed=call.status != "success")


def read_json_file(path: Path, out: Transcript) -> None:
    session = load(path, Record)
    if session.messages is None:
        return out.skip("document without messages")
    return Reader().read_record(session, set(), out)


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _final_report(arguments: object) -> str:
    """Return the text of a subagent's final report."""
    fields = tools.fields_of(arguments)
    result = fields.get("result", fields)
    if isinstance(result, dict):
        return text_of(result.get("response")) or tools.format_fields(result)
    return text_of(result)


def _project_root(folder: Path, header: Record) -> str | None:
    marker = folder / ".project_root"
    if marker.is_file():
        return marker.read_text("utf-8-sig", errors="replace").strip()
    home = folder.parent.parent
    projects = (load_optional(home / "projects.json", Projects) or Projects()).projects
    for root, name in projects.items():
        if name == folder.name:
            return root
    # Older versions kept only a hash of the folder, so try every folder that is mentioned nearby.
    trusted = load_optional(home / "trustedFolders.json", dict[str, Any]) or {}
    for root in dict.fromkeys([*projects, *trusted, *(header.directories or ()), *_folders_used(header)]):
        if sha256(root.encode(errors="replace")).hexdigest() in (folder.name, header.project_hash):
            return root
    return header.directories[0] if header.directories else None


def _folders_used(session: Record) -> Iterator[str]:
    for message in session.messages or ():
        for call in message.tool_calls or ():
            for value in tools.fields_of(call.args).values():
                if isinstance(value, str) and value.startswith("/") and len(value) < 1024:
                    yield value
                    yield from map(str, PurePosixPath(value).parents)


def _write_session(copy: SessionCopy) -> WrittenSession:
    """Write a session into its project's folder. A new folder can have any name, if `.project_root` holds the path."""
    digest = sha256(copy.cwd.encode()).hexdigest()
    header = {"sessionId": copy.session, "projectHash": digest, "kind": "main", "summary": copy.title}
    records: list[object] = [header | {"startTime": iso_time(copy.started), "lastUpdated": iso_time(copy.now)}]
    for copied in copy.messages():
        kind, content = ("user", [{"text": copied.text}]) if copied.is_user else ("gemini", copied.text)
        records.append({"id": copied.id, "timestamp": iso_time(copied.time), "type": kind, "content": content})
    known = (folder for folder in copy.home.glob("tmp/*") if _project_root(folder, Record()) == copy.cwd)
    folder = next(known, None) or copy.home / "tmp" / f"project-{digest[:12]}"
    marker = folder / ".project_root"
    files = {} if marker.exists() else {marker: copy.cwd.encode()}
    name = f"chats/session-{copy.now:%Y-%m-%dT%H-%M}-{copy.session[:8]}.jsonl"
    return WrittenSession(copy.session, files | {folder / name: json_lines(records)})


_EVENTS = {
    "SessionStart": When.START,
    "BeforeAgent": When.PROMPT,
    "BeforeTool": When.BEFORE_TOOL,
    "AfterTool": When.AFTER_TOOL,
    "AfterAgent": When.STOP,
    "SessionEnd": When.END,
}


def _prepare_payload(payload: wiring.Payload) -> wiring.Payload:
    response = payload.get("tool_response")
    prompt = text_of(payload.get("prompt"))
    output = text_of(response.get("llmContent")) if isinstance(response, dict) else ""
    output = genai.unwrapped(output)
    status = None
    if payload.get("tool_name") == "run_shell_command":
        output, status = genai.shell_report(output)
    return {**payload, "prompt": split_tags(prompt, ("hook_context",))[0], "tool_response": output, "exit_code": status}


def _format_reply(answer: HookReply) -> object:
    return {"decision": "deny", "reason": answer.refusal} if answer.refusal else wiring.claude_reply(answer)


def _hooks_off(home: Path, project: Path | None) -> str:
    off = wiring.setting(home / "settings.json", "hooksConfig", "enabled") is False
    return f"Set `hooksConfig.enabled` to true in {home / 'settings.json'}." if off else ""


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}settings.json"),
        *wiring.command_hooks(f"{folder}settings.json", _EVENTS, timeout=10_000),
        wiring.slash_command(f"{folder}commands/recall.toml", "{{args}}"),
    )


WIRING = wiring.Wiring(
    home=("$GEMINI_CLI_HOME/.gemini", "~/.gemini"),
    instructions=("GEMINI.md", "~/.gemini/GEMINI.md"),
    follows_imports=True,
    programs=("gemini",),
    parts=(*_wiring_parts(""), wiring.SHARED_SKILL),
    project_parts=(*_wiring_parts(".gemini/"), wiring.PROJECT_SKILL),
    # Context from SessionStart would turn a slash command into a plain prompt, and PreCompress fires on every call.
    dialect=wiring.Dialect(
        _EVENTS,
        context_events=("BeforeAgent", "AfterTool"),
        reply=_format_reply,
        prepare=_prepare_payload,
        compaction_marker=b'"text":"<state_snapshot>',
    ),
    start=("gemini", "--include-directories", "{folder}", "--prompt-interactive", "{prompt}"),
    mention=wiring.escaped_mention,
    resume=("gemini", "--resume", "{id}"),
    write=_write_session,
    hooks_blocked=_hooks_off,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="gemini",
    title="Gemini CLI",
    stores=("~/.gemini", "$GEMINI_CLI_HOME/.gemini"),
    formats=(
        RewindingLines("tmp/*/chats/*.jsonl", Record, Reader),
        RewindingLines("tmp/*/chats/*/*.jsonl", Record, Reader, shared_depth=3),
        WholeFile("tmp/*/chats/*.json", read_json_file, rewinds=False),
        WholeFile("tmp/*/chats/*/*.json", read_json_file, rewinds=False, shared_depth=3),
    ),
    wiring=WIRING,
)
