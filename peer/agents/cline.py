"""Cline: a document of messages beside a manifest for each session; in the older editor extension, task folders."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from peer.agents import Agent, wiring
from peer.agents.families import cline_tasks
from peer.agents.families.cline_tasks import Block, Task
from peer.agents.kit import editors, tools
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import UNREADABLE, as_list, milliseconds, parse, split_tags, text_of
from peer.agents.kit.whole_files import WholeFile, decode_each, load, load_optional, modified_ms

_SUFFIX = ".messages.json"
_WRAPPERS = "user_input", "user_command"
_ADDED = "mode_notice", "SYSTEM_NOTICE", "environment_details"
_LIST_FIELDS = {"run_commands": ("commands", "command"), "read_files": ("files", "file_paths", "paths", "path")}


class Metrics(Struct, rename="camel", gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None


class Info(Struct, gc=False):
    id: str | None = None
    kind: str | None = None


class Message(Struct, rename="camel", gc=False):
    role: str
    content: list[Block] | str
    id: str | None = None
    ts: float | None = None
    model_info: Info | None = None
    metadata: Info | None = None
    metrics: Metrics | None = None


class Messages(Struct, rename="camel"):
    messages: list[Raw]
    session_id: str | None = None
    agent: str | None = None


class Fork(Struct, rename="camel"):
    forked_from_session_id: str | None = None


class Metadata(Struct):
    title: str | None = None
    fork: Fork | None = None


class Manifest(Struct):
    cwd: str | None = None
    workspace_root: str | None = None
    started_at: str | None = None
    model: str | None = None
    metadata: Metadata | None = None


def read_session(path: Path, out: Transcript) -> None:
    document: Messages = load(path, Messages)
    manifest = load_optional(_manifest_files(path)[0], Manifest) or Manifest()
    name = path.name.removesuffix(_SUFFIX)
    metadata = manifest.metadata or Metadata()
    if document.agent in (None, "lead"):
        out.session(document.session_id or name)
        out.parent((metadata.fork or Fork()).forked_from_session_id, "fork")
        out.title(metadata.title)
        out.model(manifest.model)
    else:  # in the folder of the session that started it
        root = path.parent.name
        out.session(document.session_id if document.session_id and document.session_id != root else f"{root}__{name}")
        out.parent(root, "subagent")
    out.place(manifest.cwd or manifest.workspace_root)
    out.time = milliseconds(manifest.started_at) or modified_ms(path)
    for message in decode_each(document.messages, Message, out):
        _message(message, out)


def _manifest_files(path: Path) -> list[Path]:
    own = path.with_name(path.name.removesuffix(_SUFFIX) + ".json")
    return [own if own.exists() else path.with_name(f"{path.parent.name}.json")]


def _message(message: Message, out: Transcript) -> None:
    out.time = milliseconds(message.ts) or out.time
    id = message.id and f"{message.id} at {message.ts}"  # long, so that it is the same in a fork
    blocks = [Block("text", message.content)] if isinstance(message.content, str) else message.content
    texts = [block.text or "" for block in blocks if block.type == "text"]
    if message.role == "assistant":
        out.model((message.model_info or Info()).id)
        out.reply("\n".join(texts), id)
    elif message.role != "user":
        out.unknown(f"message from {message.role}")
    elif message.metadata and message.metadata.kind == "compaction_summary":
        out.compaction("\n".join(texts), id)
    else:
        split_texts = [split_tags(text, (*_WRAPPERS, *_ADDED)) for text in texts]
        typed = [text for rest, elements in split_texts for text in (*map(elements.get, _WRAPPERS), rest) if text]
        out.prompt("\n".join(split_tags(text, _ADDED)[0] for text in typed), id)
        for _, elements in split_texts:
            notice = elements.get("SYSTEM_NOTICE", "")
            if "context was compacted" in notice:
                out.compaction(notice, id)
    for block in blocks:
        if block.type == "tool_use":
            _call(block, out)
        elif block.type == "tool_result":
            _results(block, out)
        elif block.type not in ("text", "thinking", "redacted_thinking", "file", "image"):
            out.unknown(f"block {block.type}")
    if usage := message.metrics:
        uncached = (usage.input_tokens or 0) - (usage.cache_read_tokens or 0)
        out.usage(uncached, usage.output_tokens, usage.cache_read_tokens, id)


def _call(block: Block, out: Transcript) -> None:
    """Record a call. One that runs several commands or reads several files becomes a call for each."""
    fields = tools.fields_of(block.input)
    targets = None
    if block.name in _LIST_FIELDS:
        targets = next(filter(None, map(fields.get, (*_LIST_FIELDS[block.name], "input"))), None)
    if not targets:
        return tools.call(out, block.name, fields, block.id)
    for number, target in enumerate(as_list(targets)):
        id = f"{block.id}/{number}"
        if block.name == "read_files":
            out.read(text_of(target.get("path") if isinstance(target, dict) else target), id)
        elif not isinstance(target, dict):
            out.command(tools.script_of(target), id)
        elif target.get("args"):
            out.command(tools.script_of([target.get("command"), *target["args"]]), id)
        else:
            out.command(tools.script_of(target.get("command")), id)
    return None


def _results(block: Block, out: Transcript) -> None:
    content: Any = block.content
    if isinstance(content, str) and content.startswith(('{"', '[{"')):
        with suppress(*UNREADABLE):
            content = parse(content)
    results = [part if isinstance(part, dict) and "success" in part else {"result": part} for part in as_list(content)]
    if out.pending_kind(block.tool_use_id) or not out.pending_kind(f"{block.tool_use_id}/0"):
        text = text_of([[result.get("result"), result.get("error")] for result in results])
        failed = block.is_error or any(result.get("success") is False for result in results)
        return out.result(block.tool_use_id, text, failed=failed)
    for number, result in enumerate(results):
        id = f"{block.tool_use_id}/{number}"
        if out.pending_kind(id):
            text, error = text_of(result.get("result")), text_of(result.get("error"))
            status = 0 if result.get("success") else tools.exit_code_in(error)
            out.result(id, text or error, exit=status, failed=bool(block.is_error) or result.get("success") is False)
    return None


def read_task(path: Path, out: Transcript) -> None:
    tasks = load_optional(path.parents[2] / "state/taskHistory.json", list[Task]) or ()
    cline_tasks.read_task(path, next((task for task in tasks if task.id == path.parent.name), Task()), out)


_IN_EDITORS = editors.user_folders(editors.ALL, "globalStorage/saoudrizwan.claude-dev")
_SERVERS = "$CLINE_MCP_SETTINGS_PATH", "$CLINE_DATA_DIR/settings/cline_mcp_settings.json"

WIRING = wiring.Wiring(
    home=("$CLINE_DIR", "~/.cline"),
    instructions=("AGENTS.md", ".clinerules", ".clinerules/*.md"),
    programs=("cline",),
    parts=(
        wiring.mcp((*_SERVERS, "data/settings/cline_mcp_settings.json")),
        wiring.plugin("plugins/peer.js", "cline.js"),
        wiring.SHARED_SKILL,
    ),
    project_parts=(wiring.plugin(".cline/plugins/peer.js", "cline.js"), wiring.PROJECT_SKILL),
    dialect=wiring.PLUGIN,
    start=("cline", "--tui", "{prompt}"),
    resume=("cline", "--id", "{id}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="cline",
    title="Cline",
    stores=("~/.cline/data", "$CLINE_DIR/data", "$CLINE_DATA_DIR", "$CLINE_SESSION_DATA_DIR", *_IN_EDITORS),
    formats=(
        # Compaction takes messages out of the file.
        WholeFile(f"sessions/*/*{_SUFFIX}", read_session, companions=_manifest_files, shared_depth=1, rewinds=False),
        WholeFile(f"[0-9]*/*{_SUFFIX}", read_session, companions=_manifest_files, shared_depth=0, rewinds=False),
        WholeFile(cline_tasks.PATTERN, read_task, shared_depth=1),
    ),
    wiring=WIRING,
)
