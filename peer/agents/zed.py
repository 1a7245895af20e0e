"""Zed's own agent: one SQLite row for each thread, which holds a JSON document under zstd."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import Any

import zstandard
from msgspec import Raw, Struct

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.databases import Database
from peer.agents.kit.editors import path_of
from peer.agents.kit.own_text import is_own_result
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import as_list, milliseconds, parse, text_of
from peer.agents.kit.whole_files import MAX_FILE_BYTES, decode_each

_FAILED = re.compile(r'Command ".{0,20000}?" failed with exit code (-?\d{1,10})\.\s*', re.S)
_SUCCEEDED = "```", "Command executed successfully", "Command output too long"


class ToolUse(Struct, gc=False):
    id: str | None = None
    name: str = ""
    input: Any = None
    raw_input: str | None = None
    is_input_complete: bool = True


class Result(Struct, gc=False):
    tool_use_id: str | None = None
    is_error: bool = False
    content: Any = None
    output: Any = None


class Block(Struct, rename="pascal", gc=False):
    text: str | None = None
    mention: Any = None
    tool_use: ToolUse | None = None


class Body(Struct, gc=False):
    content: list[Block] = []
    tool_results: dict[str, Result] = {}


class Message(Struct, rename={"user": "User", "agent": "Agent", "compaction": "Compaction"}, gc=False):
    user: Body | None = None
    agent: Body | None = None
    compaction: Any = None
    # Before version 0.3:
    role: str = ""
    text: str | None = None
    segments: list[dict[str, Any]] = []
    tool_uses: list[ToolUse] = []
    tool_results: list[Result] = []
    is_hidden: bool = False


class Thread(Struct):
    messages: list[Raw]
    model: dict[str, Any] | None = None
    cumulative_token_usage: dict[str, Any] | None = None
    request_token_usage: dict[str, dict[str, int]] | list[dict[str, int]] = []
    initial_project_snapshot: dict[str, Any] | None = None


def markers(db: sqlite3.Connection) -> sqlite3.Cursor:
    return db.execute("SELECT id, updated_at, summary, length(data) FROM threads ORDER BY updated_at DESC")


def read_thread(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    row = dict(db.execute("SELECT * FROM threads WHERE id = ?", (id,)).fetchone())
    data = row["data"]
    try:
        if row["data_type"] == "zstd":
            data = b"".join(_bounded(zstandard.ZstdDecompressor().read_to_iter(data)))
    except zstandard.ZstdError:
        return out.skip("damaged compression")
    thread: Thread = parse(data, Thread)
    trees = (thread.initial_project_snapshot or {}).get("worktree_snapshots") or ()
    folders = (row.get("folder_paths") or "").splitlines() or [text_of(tree.get("worktree_path")) for tree in trees]
    out.session(id)
    out.place(folders[0] if folders else None)
    out.title(None if row["summary"] == "New Thread" else row["summary"])
    out.parent(row.get("parent_id"), "subagent")
    out.model(text_of((thread.model or {}).get("model")))
    objects = (raw for raw in thread.messages if bytes(memoryview(raw)[:1]) != b'"')  # not markers such as "Resume"
    messages = list(decode_each(objects, Message, out))
    last_prompt = next((message for message in reversed(messages) if message.user or message.role == "user"), None)
    out.time = milliseconds(row.get("created_at") or row["updated_at"])
    for message in messages:
        if message is last_prompt and message is not messages[0]:  # the row was last saved during the latest turn
            out.time = milliseconds(row["updated_at"]) or out.time
        _message(message, folders, out)
    requests = thread.request_token_usage  # only each turn's last, but some versions keep no total
    counted = map(Counter, requests.values() if isinstance(requests, dict) else requests)
    usage = thread.cumulative_token_usage or sum(counted, Counter[str]())
    uncached = usage.get("input_tokens", 0) + usage.get("cache_creation_input_tokens", 0)
    return out.usage(uncached, usage.get("output_tokens"), usage.get("cache_read_input_tokens"), "total")


def _bounded(blocks: Iterable[bytes]) -> Iterable[bytes]:
    size = 0
    for block in blocks:
        size += len(block)
        if size > MAX_FILE_BYTES:
            raise OverflowError
        yield block


def _message(message: Message, folders: list[str], out: Transcript) -> None:
    """Record a message. Its id is not used, because ids change when Zed upgrades a thread."""
    if message.user:
        out.prompt("".join(block.text or _mention_text(block.mention) for block in message.user.content))
    elif message.agent:
        for block in message.agent.content:
            out.reply(block.text or "")
            if block.tool_use:
                _call(block.tool_use, message.agent.tool_results.get(block.tool_use.id or ""), folders, out)
    elif message.compaction:
        out.compaction(text_of(tools.fields_of(message.compaction).get("Summary")))
    elif message.role in ("user", "assistant"):
        text = message.text or text_of([segment for segment in message.segments if segment.get("type") == "text"])
        if not message.is_hidden:
            add_message = out.prompt if message.role == "user" else out.reply
            add_message(text)
        results = {result.tool_use_id: result for result in message.tool_results}
        for use in message.tool_uses:
            _call(use, results.get(use.id), folders, out)
    elif message.role != "system":
        out.unknown("kind of message")


def _mention_text(mention: object) -> str:
    """Return a name for something attached, in the place where it stands in the prompt."""
    uri = tools.fields_of(mention).get("uri")
    target = tools.fields_of(next(iter(uri.values()), None)) if isinstance(uri, dict) else {"abs_path": path_of(uri)}
    name = text_of(target.get("name") or target.get("url")) or text_of(target.get("abs_path")).rpartition("/")[2]
    return name and f"@{name}"


def _call(use: ToolUse, result: Result | None, folders: list[str], out: Transcript) -> None:
    if not (use.is_input_complete or result):
        return
    fields = dict(tools.fields_of(use.raw_input or use.input))
    parts = as_list(result and result.content)
    text = text_of([part.get("Text") if isinstance(part, dict) else part for part in parts])
    path = fields.get("path")
    if isinstance(path, str):  # it starts with the name of the project's folder
        top, _, rest = path.partition("/")
        roots = (folder for folder in folders if rest and PurePosixPath(folder).name == top)
        fields["path"] = next((f"{root}/{rest}" for root in roots), path)
    output = tools.fields_of(result and result.output)
    if use.name == "edit_file" and "edits" not in fields and "content" not in fields and isinstance(path, str):
        diff = text_of(output.get("diff"))
        if diff and output.get("old_text"):
            out.edit([tools.change_of_diff(fields["path"], diff)], use.id)
        else:
            out.edit([(fields["path"], text_of(output.get("new_text")), None)], use.id)
    elif is_own_result(text) and use.name not in ("terminal", "read_file"):
        out.tool(use.name, "", use.id, own=True)
    else:
        tools.call(out, use.name, fields, use.id)
    if result:
        status = None
        if out.pending_kind(use.id) == COMMAND:
            if failure := _FAILED.match(text):
                text = text[failure.end() :]
                status = int(failure[1])
            elif text.startswith(_SUCCEEDED) and not result.is_error:
                status = 0
            text = text.removeprefix("```\n").removesuffix("\n```")
        out.result(use.id, text, exit=status, failed=result.is_error)


WIRING = wiring.Wiring(
    home=("$XDG_CONFIG_HOME/zed", "~/.config/zed", "~/.var/app/dev.zed.Zed/config/zed"),
    programs=("zed", "zeditor"),
    parts=(wiring.mcp("settings.json", ("context_servers", "peer")), wiring.SHARED_SKILL),
    project_parts=(wiring.mcp(".zed/settings.json", ("context_servers", "peer")), wiring.PROJECT_SKILL),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="zed",
    title="Zed",
    stores=(
        "~/.local/share/zed",
        "$XDG_DATA_HOME/zed",
        "$FLATPAK_XDG_DATA_HOME/zed",
        "~/.var/app/dev.zed.Zed/data/zed",
        "~/Library/Application Support/Zed",
    ),
    formats=(Database("threads/threads.db", markers, read_thread),),
    wiring=WIRING,
)
