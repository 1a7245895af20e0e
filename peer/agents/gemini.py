"""Gemini CLI: a JSON Lines file of messages and patches for each session; before 0.40, one JSON document."""

from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path, PurePosixPath
from typing import Any
from zlib import crc32

from msgspec import Struct, field

from peer.agents import wiring
from peer.agents.families import genai
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.copies import Copy, Written, as_lines, iso
from peer.agents.kit.documents import Document, load, load_optional
from peer.agents.kit.rewinds import RewindingLines, RewindingReader
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, peel, text_of
from peer.hooks.moment import Answer, When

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
    patch: Any = field(default=None, name="$patch")  # trims the model's context; what was said stands


class Projects(Struct):
    projects: dict[str, str] = {}


class Reader(RewindingReader):
    subagent: bool = False
    seen: dict[int, int] = field(default_factory=dict)  # checksums of each piece written out: its name, its content

    mark = b'"$rewindTo"'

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

    def take(self, record: Record, undone: set[str], out: Transcript) -> None:
        if not out.session_id:
            self._begin(record, out)
        if record.type:
            if record.id not in undone:
                self._message(record, out)
        elif header := record.set or (record if record.session_id or record.messages else None):
            if header.summary and not self.subagent:  # a subagent's summary is its result
                out.title(header.summary)
            for message in header.messages or ():
                # A list that replaces the history repeats earlier messages, shortened to fit the context.
                if message.id not in undone and _checksum(f"{message.id} text") not in self.seen:
                    self._message(message, out)
        elif record.rewind_to is None and record.patch is None:
            out.unknown("without a type")

    def _begin(self, header: Record, out: Transcript) -> None:
        out.session(header.session_id or out.path.stem)
        folder = out.path.parent
        self.subagent = header.kind == "subagent"
        if folder.name != "chats" and folder.parent.name == "chats":
            out.parent(folder.name, "subagent")
            folder = folder.parent
        out.place(_project_root(folder.parent, header))

    def _is_new(self, message: Record, piece: str, content: str = "") -> bool:
        """A message is written again whenever it gains something."""
        key, value = _checksum(f"{message.id} {piece}"), _checksum(content)
        if message.id and self.seen.get(key) == value:
            return False
        self.seen[key] = value
        return True

    def _message(self, message: Record, out: Transcript) -> None:
        out.time = milliseconds(message.timestamp) or out.time
        if message.type == "user":
            parts = genai.parts_of(message.display_content or message.content)
            if self._is_new(message, "text", genai.said(parts)):
                genai.user(out, parts, message.id)
        elif message.type in ("gemini", "qwen", "model"):
            self._answer(message, out)
        elif message.type not in ("info", "error", "warning"):
            out.unknown(message.type)

    def _answer(self, message: Record, out: Transcript) -> None:
        out.model(message.model)
        text = genai.said(genai.parts_of(message.content))
        if self._is_new(message, "text", text) and text not in _ACKNOWLEDGEMENTS:
            for thought in message.thoughts or ():
                out.thinking(thought.description or "")
            out.reply(text, message.id)
        if (used := message.tokens) and self._is_new(message, "tokens"):
            fresh = (used.input or 0) + (used.tool or 0) - (used.cached or 0)
            out.usage(fresh, (used.output or 0) + (used.thoughts or 0), used.cached, message.id)
        for number, call in enumerate(message.tool_calls or ()):
            if call.name == "complete_task":
                if self._is_new(message, f"call {call.id or number}"):
                    out.reply(_conclusion(call.args), call.id)
                continue
            if self._is_new(message, f"call {call.id or number}"):
                genai.call(out, call.name, call.args, call.id)
            if call.status in _ENDED and self._is_new(message, f"result {call.id or number}"):
                genai.result(out, call.id, genai.parts_of(call.result), failed=call.status != "success")


def read_document(path: Path, out: Transcript) -> None:
    session, reader = load(path, Record), Reader()
    if session.messages is None:
        return out.skip("document without messages")
    return reader.take(session, set(), out)


def _checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def _conclusion(arguments: object) -> str:
    """Return what a subagent hands back."""
    fields = tools.fields_of(arguments)
    result = fields.get("result", fields)
    return text_of(result.get("response")) or tools.described(result) if isinstance(result, dict) else text_of(result)


def _project_root(folder: Path, header: Record) -> str | None:
    marker = folder / ".project_root"
    if marker.is_file():
        return marker.read_text("utf-8-sig", errors="replace").strip()
    home = folder.parent.parent
    named = (load_optional(home / "projects.json", Projects) or Projects()).projects
    for root, name in named.items():
        if name == folder.name:
            return root
    # Older versions kept only a hash of the folder, so try every folder that is mentioned nearby.
    trusted = load_optional(home / "trustedFolders.json", dict[str, Any]) or {}
    for root in dict.fromkeys([*named, *trusted, *(header.directories or ()), *_folders_used(header)]):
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


def _written(copy: Copy) -> Written:
    """Gemini CLI adopts a folder of any name whose marker holds the project's path."""
    digest = sha256(copy.cwd.encode()).hexdigest()
    header = {"sessionId": copy.session, "projectHash": digest, "kind": "main", "summary": copy.title}
    records: list[object] = [header | {"startTime": iso(copy.started), "lastUpdated": iso(copy.now)}]
    for one in copy.messages():
        kind, content = ("user", [{"text": one.text}]) if one.is_user else ("gemini", one.text)
        records.append({"id": one.id, "timestamp": iso(one.time), "type": kind, "content": content})
    known = (folder for folder in copy.home.glob("tmp/*") if _project_root(folder, Record()) == copy.cwd)
    folder = next(known, None) or copy.home / "tmp" / f"project-{digest[:12]}"
    marker = folder / ".project_root"
    files = {} if marker.exists() else {marker: copy.cwd.encode()}
    name = f"chats/session-{copy.now:%Y-%m-%dT%H-%M}-{copy.session[:8]}.jsonl"
    return Written(copy.session, files | {folder / name: as_lines(records)})


_EVENTS = {
    "SessionStart": When.START,
    "BeforeAgent": When.PROMPT,
    "BeforeTool": When.BEFORE_TOOL,
    "AfterTool": When.AFTER_TOOL,
    "AfterAgent": When.STOP,
    "SessionEnd": When.END,
}


def _prepared(payload: wiring.Payload) -> wiring.Payload:
    response, prompt = payload.get("tool_response"), text_of(payload.get("prompt"))
    output = text_of(response.get("llmContent")) if isinstance(response, dict) else ""
    output, status = genai.unwrapped(output), None
    if payload.get("tool_name") == "run_shell_command":
        output, status = genai.shell_report(output)
    return {**payload, "prompt": peel(prompt, ("hook_context",))[0], "tool_response": output, "exit_code": status}


def _reply(answer: Answer) -> object:
    return {"decision": "deny", "reason": answer.refusal} if answer.refusal else wiring.claude_reply(answer)


def _hooks_off(home: Path, project: Path | None) -> str:
    off = wiring.setting(home / "settings.json", "hooksConfig", "enabled") is False
    return f"Set `hooksConfig.enabled` to true in {home / 'settings.json'}." if off else ""


def _wired(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp(f"{folder}settings.json"),
        *wiring.command_hooks(f"{folder}settings.json", _EVENTS, timeout=10_000),
        wiring.slash_command(f"{folder}commands/recall.toml", "{{args}}"),
    )


WIRING = wiring.Wiring(
    home=("$GEMINI_CLI_HOME/.gemini", "~/.gemini"),
    programs=("gemini",),
    parts=(*_wired(""), wiring.SHARED_SKILL),
    project_parts=(*_wired(".gemini/"), wiring.PROJECT_SKILL),
    # Context from SessionStart would turn a slash command into a plain prompt, and PreCompress fires on every call.
    dialect=wiring.Dialect(
        _EVENTS,
        speaks=("BeforeAgent", "AfterTool"),
        reply=_reply,
        prepare=_prepared,
        summary=b'"text":"<state_snapshot>',
    ),
    start=("gemini", "--prompt-interactive", "{prompt}"),
    resume=("gemini", "--resume", "{id}"),
    write=_written,
    held_back=_hooks_off,
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="gemini",
    title="Gemini CLI",
    stores=("~/.gemini", "$GEMINI_CLI_HOME/.gemini"),
    sources=(
        RewindingLines("tmp/*/chats/*.jsonl", Record, Reader),
        RewindingLines("tmp/*/chats/*/*.jsonl", Record, Reader, shared_depth=3),
        Document("tmp/*/chats/*.json", read_document, rewinds=False),
        Document("tmp/*/chats/*/*.json", read_document, rewinds=False, shared_depth=3),
    ),
    wiring=WIRING,
)
