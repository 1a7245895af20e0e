"""Chats in Cursor's editor, which are JSON values in the table `cursorDiskKV` of its state database.

Cursor calls a chat a composer, and a message a bubble. That database's other table holds the login, and is not read.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import lru_cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any
from zlib import crc32

from msgspec import Raw, Struct, convert

from peer.agents.kit import editors, tools
from peer.agents.kit.databases import connect
from peer.agents.kit.editors import path_of
from peer.agents.kit.lines import SHAPE_ERRORS
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import milliseconds, parse, text_of
from peer.agents.kit.whole_files import decode_each

STATE = "globalStorage/state.vscdb"
USER, ASSISTANT = 1, 2
MEASURED_CHATS = 5  # how many of the latest chats have their messages' sizes in their change markers
_EDITS = "edit_file", "edit_file_v2", "search_replace", "MultiEdit", "write", "apply_patch"


class Call(Struct, rename="camel", gc=False):
    name: str | None = None
    raw_args: Any = None
    params: Any = None
    result: Any = None
    status: str | None = None
    error: Any = None
    user_decision: str | None = None
    additional_data: Any = None


class Tokens(Struct, rename="camel", gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None


class Bubble(Struct, rename="camel", gc=False):
    type: int = 0
    bubble_id: str | None = None
    text: str | None = None
    raw_text: str | None = None
    created_at: str | float | None = None
    timestamp: str | float | None = None
    timing_info: dict[str, Any] | None = None
    tool_former_data: Call | None = None
    token_count: Tokens | None = None
    workspace_project_dir: str | None = None
    workspace_uris: list[Any] | None = None


class Updated(Struct, rename="camel"):
    last_updated_at: float | str | None = None


class Composer(Struct, rename="camel"):
    name: str | None = None
    created_at: float | str | None = None
    full_conversation_headers_only: list[Bubble] | None = None
    conversation: list[Raw] | None = None
    capabilities: list[dict[str, Any]] | None = None
    model_config: dict[str, Any] | None = None
    workspace_identifier: dict[str, Any] | None = None
    subagent_info: dict[str, Any] | None = None


def markers(db: sqlite3.Connection) -> Iterator[tuple[Any, ...]]:
    """Return the change markers. The table can hold gigabytes, so older chats' messages are only counted."""
    chats = []
    for key, value in _select_by_prefix(db, "composerData", "key, CAST(value AS BLOB)"):
        if not value:
            continue
        updated = 0
        with suppress(*SHAPE_ERRORS):
            updated = milliseconds(parse(value, Updated).last_updated_at)
        chats.append((updated, key.partition(":")[2], crc32(value)))
    for number, (_, id, checksum) in enumerate(sorted(chats, reverse=True)):
        size = "sum(length(value))" if number < MEASURED_CHATS else "0"
        yield id, checksum, *_select_by_prefix(db, f"bubbleId:{id}", f"count(*), max(rowid), {size}").fetchone()


def read_chat(db: sqlite3.Connection, id: str, out: Transcript) -> None:
    composer: Composer = parse(_value(db, f"composerData:{id}"), Composer)
    bubbles = list(_bubbles(db, id, composer, out))
    if not bubbles:
        return
    out.session(id)
    workspaces = (path_of(uri) for bubble in bubbles for uri in bubble.workspace_uris or ())
    out.place(
        path_of((composer.workspace_identifier or {}).get("uri"))
        or _workspace_of(out.store, id)
        or next(workspaces, None)
        or next((bubble.workspace_project_dir for bubble in bubbles if bubble.workspace_project_dir), None)
    )
    out.title(composer.name)
    out.model(text_of((composer.model_config or {}).get("modelName")))
    out.parent(text_of((composer.subagent_info or {}).get("parentComposerId")), "subagent")
    out.time = milliseconds(composer.created_at)
    capabilities = composer.capabilities or ()
    maps = (tools.fields_of(capability.get("data")).get("bubbleDataMap") for capability in capabilities)
    old_calls = tools.fields_of(next(filter(None, maps), None))  # where the first versions kept calls
    for bubble in bubbles:
        started = (bubble.timing_info or {}).get("clientStartTime")
        time = milliseconds(bubble.created_at or bubble.timestamp or (started if (started or 0) > 1e12 else 0))
        out.time = time or out.time
        if bubble.type not in (USER, ASSISTANT):
            out.unknown(f"message of type {bubble.type}")
            continue
        add_message = out.prompt if bubble.type == USER else out.reply
        add_message(bubble.text or bubble.raw_text or "", bubble.bubble_id)
        old_call = old_calls.get(bubble.bubble_id or "")
        if call := bubble.tool_former_data or (old_call and convert(old_call, Call, strict=False)):
            _call(db, call, bubble.bubble_id, out)
        if usage := bubble.token_count:
            out.usage(usage.input_tokens, usage.output_tokens, id=bubble.bubble_id)


def has_chat(user: Path, id: str) -> bool:
    """Return whether the database in an editor's `User` folder has a chat's messages."""
    with suppress(OSError, sqlite3.Error), closing(connect(user / STATE)) as db:
        return bool(_select_by_prefix(db, f"bubbleId:{id}", "1").fetchone())
    return False


def _select_by_prefix(db: sqlite3.Connection, prefix: str, columns: str) -> sqlite3.Cursor:
    return db.execute(f"SELECT {columns} FROM cursorDiskKV WHERE key > ? AND key < ?", (f"{prefix}:", f"{prefix};"))


def _value(db: sqlite3.Connection, key: str) -> Any:
    row = db.execute("SELECT CAST(value AS BLOB) FROM cursorDiskKV WHERE key = ?", (key,)).fetchone()
    return row and row[0]


def _bubbles(db: sqlite3.Connection, id: str, composer: Composer, out: Transcript) -> Iterator[Bubble]:
    if composer.conversation:
        yield from decode_each(composer.conversation, Bubble, out)
    elif composer.full_conversation_headers_only is not None:
        for header in composer.full_conversation_headers_only:
            for bubble in decode_each(filter(None, [_value(db, f"bubbleId:{id}:{header.bubble_id}")]), Bubble, out):
                bubble.bubble_id = header.bubble_id
                bubble.created_at = bubble.created_at or header.created_at
                yield bubble
    else:
        rows = _select_by_prefix(db, f"bubbleId:{id}", "CAST(value AS BLOB)")
        bubbles = decode_each((value for (value,) in rows if value), Bubble, out)
        yield from sorted(bubbles, key=lambda bubble: milliseconds(bubble.created_at or bubble.timestamp))


def _call(db: sqlite3.Connection, call: Call, id: str | None, out: Transcript) -> None:
    if not call.name or call.status == "loading":
        return
    parameters, result = tools.fields_of(call.params), tools.fields_of(call.result)
    fields = {**parameters, **tools.fields_of(call.raw_args)}
    path = text_of(parameters.get("relativeWorkspacePath"))
    changes = None
    if call.name in _EDITS and path:
        changes = _changes_of_contents(db, path, result) or _changes(path, fields, result)
    if changes:
        out.edit(changes, id)
    else:
        tools.call(out, call.name, {"path": path, **fields} if path else fields, id)
    status = result.get("exitCodeV2", result.get("exitCode"))
    if (
        status is None
        and result.get("notInterrupted")
        and tools.fields_of(call.additional_data).get("status") == "success"
    ):
        status = 0  # Cursor leaves out an exit code of 0
    error = tools.fields_of(call.error)
    text = text_of(result.get("output")) if call.name.startswith("run_terminal") else tools.format_fields(result)
    text = text_of([text, error.get("clientVisibleErrorMessage") or error.get("input")])
    failed = call.status in ("error", "cancelled") or call.user_decision == "rejected" or result.get("rejected") is True
    out.result(id, text, exit=status if isinstance(status, int) else None, failed=failed)


def _changes_of_contents(db: sqlite3.Connection, path: str, result: Mapping[str, Any]) -> list[Change]:
    """Return an edit by comparing the whole file before and after, which is all that newer versions keep."""
    keys = (text_of(result.get(name)) for name in ("beforeContentId", "afterContentId"))
    before, after = (_value(db, key) if key.startswith("composer.content.") else None for key in keys)
    if after is None:
        return []
    new, old = (content.decode(errors="replace").splitlines(keepends=True) for content in (after, before or b""))
    # Keep everything between the first and the last difference, since a true diff can take quadratic time.
    head = _common_prefix_length(new, old)
    tail = _common_prefix_length(new[head:][::-1], old[head:][::-1])
    new_text, old_text = ("".join(lines[head : len(lines) - tail]) for lines in (new, old))
    return [(path, new_text, old_text if before else None)]


def _common_prefix_length(lines: list[str], other: list[str]) -> int:
    """Return how many lines the two lists have in common at their start."""
    return sum(takewhile(bool, map(eq, lines, other)))


def _changes(path: str, fields: Mapping[str, Any], result: Mapping[str, Any]) -> list[Change]:
    if "old_string" in fields or "edits" in fields or ("contents" in fields and "code_edit" not in fields):
        return []  # the arguments say it exactly
    chunks = tools.fields_of(result.get("diff")).get("chunks") or ()
    diffs = (text_of(chunk.get("diffString")) for chunk in chunks)
    # A space follows each line's sign.
    unified = ("\n".join(line[:1] + line[2:] for line in diff.split("\n")) for diff in diffs)
    changes = [tools.change_of_diff(path, diff) for diff in unified]
    return changes or [(path, text_of(fields.get("code_edit") or fields.get("streamingContent")), "")]


def _workspace_of(user: Path, id: str) -> str:
    """Return the folder of the workspace that lists a chat. Before version 3, chats did not name their folder."""
    for state in user.glob("workspaceStorage/*/state.vscdb"):
        stamp = tuple(file.stat().st_mtime_ns for file in (state, state.with_suffix(".vscdb-wal")) if file.exists())
        if id in _chats_of(state, stamp):
            return editors.workspace_of(state.parent)
    return ""


@lru_cache(1024)
def _chats_of(state: Path, stamp: object) -> frozenset[str]:
    """Return the ids of a workspace's chats. `stamp` is there to refresh the cache when the database changes."""
    with suppress(OSError, sqlite3.Error, *SHAPE_ERRORS), closing(connect(state)) as db:
        (value,) = db.execute("SELECT value FROM ItemTable WHERE key = 'composer.composerData'").fetchone()
        listed = parse(value)
        ids = [composer["composerId"] for composer in listed.get("allComposers", ())]
        return frozenset([*ids, *listed.get("selectedComposerIds", ())])
    return frozenset()
