"""Recognises commands, reads and edits among tool calls, under the many names that agents give them."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

import msgspec

from peer.agents.kit.own_text import is_own_tool
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import UNREADABLE, parse

SHELLS = frozenset(
    "bash shell sh powershell pwsh terminal exec_command shell_command local_shell container.exec execute_command"
    " run_command run_shell_command run_terminal_cmd run_terminal_command run_in_terminal"
    " run_terminal_command_v2".split()
)
READS = frozenset("read read_file readfile view view_file notebookread read_file_v2".split())
EDITS = frozenset(
    "edit multiedit multi_edit write notebookedit create create_file edit_file write_file write_to_file replace editor"
    " str_replace strreplace search_replace search_and_replace replace_string_in_file single_find_and_replace"
    " create_new_file edit_existing_file insert_edit_into_file insert_content edit_file_v2"
    " multistrreplace".split()
)
PATCHES = frozenset("apply_patch applypatch patch".split())

_PATCH = "input", "patch", "patchText", "patch_content"
_OWN_TOOLS = {"run": "shell", "read": "read"}  # Peer's own tools that stand in for an agent's
_PATH = "file_path", "path", "filePath", "notebook_path", "absolute_path", "target_file", "filepath", "targetFile"
_OLD = "old_string", "oldString", "old_str", "old_text", "oldText"
_NEW = "new_string", "newString", "new_str", "new_text", "newText", "content", "contents", "file_text", "new_source"
_PARTIAL_TEXT = "code_edit", "code", "changes"  # new text with gaps, which a model fills in
_SERVER = "server", "server_name", "ServerName"  # for agents that call every MCP tool through one tool
_SHELL_PROGRAM = re.compile(r"(?:.*[/\\])?(?:(?:ba|z|da|fi|k)?sh|pwsh|powershell|cmd)(?:\.exe)?", re.I)
_SCRIPT_FLAG = re.compile(r"-[il]*c|-command|/c", re.I)
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+?)\r?$", re.M)
_REPLACEMENT = re.compile(r"^(?:<{7}|-{7}) SEARCH\r?\n(.*?)^={7}\r?\n(.*?)(?:^(?:>{7}|\+{7}) REPLACE|\Z)", re.M | re.S)
_EXIT = re.compile(r"(?:exit code:?|exited with (?:exit )?code:?) (-?\d{1,10})\b", re.I)


def call(out: Transcript, name: str, arguments: object, id: str | None = None) -> None:
    """Record a call as a command, a read or an edit if its name and arguments fit one, and else as a plain tool."""
    fields = fields_of(arguments)
    usual_name = _OWN_TOOLS.get(re.split(r"[-_:./]", name)[-1], name) if is_own_tool(name) else name.lower()
    if usual_name in SHELLS and (script := script_of(fields.get("command") or fields.get("cmd"))):
        patch = changes_of_patch(script) if script.startswith("apply_patch") else None
        return out.edit(patch, id) if patch else out.command(script, id)
    if usual_name in READS and (path := _first_string(fields, _PATH)):
        return out.read(path, id)
    if usual_name in EDITS and (changes := _changes(fields)):
        return out.edit(changes, id)
    if usual_name in PATCHES and (changes := changes_of_patch(_first_string(fields, _PATCH) or "")):
        return out.edit(changes, id)
    own = "mcp" in usual_name and (_first_string(fields, _SERVER) or "").rpartition("-")[2] == "peer"
    return out.tool(name, format_fields(fields), id, own=own)


def fields_of(arguments: object) -> Mapping[str, Any]:
    """Return arguments given as an object or as JSON text. Any other value becomes the field `input`."""
    if isinstance(arguments, str) and arguments.startswith("{"):
        try:
            arguments = parse(arguments)
        except UNREADABLE:
            return {"input": arguments}
    if isinstance(arguments, dict):
        return arguments
    return {"input": arguments} if arguments else {}


def format_fields(fields: Mapping[str, Any]) -> str:
    """Return arguments as lines, with text unescaped so that it can be searched and redacted."""
    return "\n".join(
        f"{name}: {value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in fields.items()
    )


def script_of(command: object) -> str:
    """Return a command given as text or as a list of arguments, without a wrapper such as `bash -lc`."""
    if not isinstance(command, list):
        return command if isinstance(command, str) else ""
    words = [str(word) for word in command]
    if len(words) >= 3 and _SHELL_PROGRAM.fullmatch(words[0]) and _SCRIPT_FLAG.fullmatch(words[-2]):
        return words[-1]
    return "\n".join(words) if words[:1] == ["apply_patch"] else shlex.join(words)


def exit_code_in(text: str) -> int | None:
    """Return the last status that text such as `Exit code: 2` names. Pass only the part that the agent wrote."""
    codes = _EXIT.findall(text)
    return int(codes[-1]) if codes else None


def changes_of_patch(patch: str) -> list[Change]:
    """Read the `*** Begin Patch` format."""
    parts = _PATCHED_FILE.split(patch.partition("\n*** End Patch")[0])[1:]
    changes = []
    for action, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        _, new, old = change_of_diff(path, body)
        changes.append((path, new, None if action == "Add" else old))
    return changes


def change_of_diff(path: str, diff: str) -> Change:
    """Read one file's unified diff as the text after and before, each with its context."""
    lines = diff.replace("\r\n", "\n").split("\n")
    if diff.startswith(("--- ", "diff ", "Index: ")):
        first_hunk = next((number for number, line in enumerate(lines) if line.startswith("@@")), 0)
        lines = lines[first_hunk:]
    new = "\n".join(line[1:] for line in lines if line.startswith((" ", "+")))
    old = "\n".join(line[1:] for line in lines if line.startswith((" ", "-")))
    return path, new, old


def changes_of_replacements(path: str, blocks: str) -> list[Change]:
    """Read SEARCH/REPLACE blocks."""
    return [(path, new, old) for old, new in _REPLACEMENT.findall(blocks)] if "=======" in blocks else []


def _changes(fields: Mapping[str, Any]) -> list[Change]:
    path = _first_string(fields, _PATH)
    if not path:
        return []
    listed = fields.get("edits")
    edits = [edit for edit in listed if isinstance(edit, dict)] if isinstance(listed, list) else [fields]
    changes: list[Change] = []
    for edit in edits:
        new = _first_string(edit, _NEW)
        if new is not None:
            changes.append((path, new, _first_string(edit, _OLD)))
    if not changes and (partial := _first_string(fields, _PARTIAL_TEXT)):
        return [(path, partial, "")]
    return changes


def _first_string(fields: Mapping[str, Any], names: tuple[str, ...]) -> str | None:
    for name in names:
        if isinstance(value := fields.get(name), str):
            return value
    return None
