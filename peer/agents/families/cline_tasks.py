"""The task folders of Cline's editor extension, which Roo Code inherited. Older tasks write their calls as XML."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND, READ
from peer.agents.kit import tools
from peer.agents.kit.transcript import Change, Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.agents.kit.whole_files import decode_each, load, load_optional, modified_ms

PATTERN = "tasks/*/api_conversation_history.json"

_REPLY_TOOLS = {"attempt_completion": "result", "ask_followup_question": "question"}
_REPLY_TOOLS |= dict.fromkeys(("plan_mode_respond", "plan_mode_response", "act_mode_respond"), "response")
_TOOLS = (
    "execute_command read_file write_to_file replace_in_file apply_diff apply_patch insert_content search_and_replace"
    " search_files list_files list_code_definition_names codebase_search browser_action use_mcp_tool new_task condense"
    " access_mcp_resource switch_mode fetch_instructions update_todo_list web_fetch summarize_task edit_file"
)
_XML_CALL = re.compile(rf"<({'|'.join([*_TOOLS.split(), *_REPLY_TOOLS])})>(?=\s*<)(.*?)(?:</\1>|\Z)", re.S)
_XML_FIELD = re.compile(r"<(\w+)>\n?(.*?)(?:</\1>|\Z)", re.S)
_THINKING = re.compile(r"<thinking>.*?(?:</thinking>|\Z)", re.S)
_RESULT = re.compile(r"\[\w+(?:[ :].{0,20000}?)?\] Result:\s*", re.S)
_TYPED = re.compile(r"^<(task|feedback|answer|user_message)>\s*(.*?)\s*(?:</\1>|\Z)", re.S | re.M)
_NOT_TYPED = "<environment_details>", "[ERROR]", "[TASK RESUMPTION]", "# TODO LIST", "# task_progress", "<file_content"
_FAILURE = re.compile(r'The tool execution failed|The user denied|Error |\{"status": ?"(?:error|denied)"')
_FEEDBACK = re.compile(r'\{"status":"(?:denied|approved|guidance)","feedback":".*\}\s*')  # Roo Code's
_STATUS = re.compile(r"Command (?:executed|failed|execution was)[^\n]*(?:\n[^\n]*Exit code[^\n]*)?\s*(?:Output:\n)?")


class Block(Struct, gc=False):
    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str = ""
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None


class Message(Struct, rename="camel", gc=False):
    role: str = ""
    type: str = ""
    content: list[Block] | str = ""
    ts: float | None = None
    is_summary: bool | None = None
    is_truncation_marker: bool | None = None

    @property
    def blocks(self) -> list[Block]:
        return [Block("text", self.content)] if isinstance(self.content, str) else self.content


class UiMessage(Struct, gc=False):
    ts: float | None = None
    say: str | None = None


class Task(Struct, rename="camel"):
    id: str = ""
    ts: float | None = None
    workspace: str | None = None
    cwd_on_task_initialization: str | None = None
    parent_task_id: str | None = None
    model_id: str | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    cache_reads: int | None = None


def read_task(path: Path, task: Task, out: Transcript) -> None:
    messages = list(decode_each(load(path, list[Raw]), Message, out))
    name = path.parent.name
    out.session(name)
    out.place(task.workspace or task.cwd_on_task_initialization or _working_folder(messages))
    out.parent(task.parent_task_id, "subagent")
    out.model(task.model_id)
    out.time = milliseconds(name) or milliseconds(task.ts) or modified_ms(path)
    # Where messages have no time, `ui_messages.json` has one for each request.
    timed = any(message.ts for message in messages)
    ui_messages = None if timed else load_optional(path.with_name("ui_messages.json"), list[UiMessage])
    request_times = (ui_message.ts for ui_message in ui_messages or () if ui_message.say == "api_req_started")
    for message in messages:
        out.time = milliseconds(message.ts or (message.role == "user" and next(request_times, 0))) or out.time
        if message.is_summary:
            out.compaction(next((block.text for block in message.blocks if block.text), ""))
        elif message.is_truncation_marker or message.type == "reasoning":
            continue
        elif message.role == "assistant":
            _assistant(message.blocks, out)
        elif message.role == "user":
            _user(message.blocks, out)
        else:
            out.unknown(f"message from {message.role}")
    out.usage(task.tokens_in, task.tokens_out, task.cache_reads, "total")


def _working_folder(messages: list[Message]) -> str | None:
    texts = (block.text or "" for message in messages[:1] for block in message.blocks)
    match = re.search(r"^# Current (?:Working|Workspace) Directory \((.+)\) Files", "\n".join(texts), re.M)
    return match[1] if match else None


def _assistant(blocks: list[Block], out: Transcript) -> None:
    for block in blocks:
        if block.type == "tool_use":
            _call(block.name, tools.fields_of(block.input), block.id, out)
        elif block.type == "text":
            text = _THINKING.sub("", block.text or "")
            done = 0
            for call in _XML_CALL.finditer(text):
                out.reply(text[done : call.start()])
                _call(call[1], dict(_XML_FIELD.findall(call[2])), None, out)
                done = call.end()
            out.reply(text[done:])
        elif block.type not in ("thinking", "redacted_thinking", "reasoning", "thoughtSignature"):
            out.unknown(f"block {block.type}")


def _call(name: str, fields: Mapping[str, Any], id: str | None, out: Transcript) -> None:
    path = text_of(fields.get("path") or fields.get("absolutePath"))
    if name in _REPLY_TOOLS:
        out.reply(text_of(fields.get(_REPLY_TOOLS[name])))
        out.tool(name, "", id, own=True)  # its result is only what the person answered
    elif name in ("replace_in_file", "apply_diff") and (files := _files(fields, path)):
        out.edit([change for file, diff in files for change in _changes(file, diff)], id)
    elif name == "read_file" and (files := _files(fields, path)):
        for file, _ in files[:-1]:
            out.read(file)
        out.read(files[-1][0], id)
    else:
        tools.call(out, name, {**fields, "path": path} if path else fields, id)


def _changes(path: str, diff: str) -> list[Change]:
    blocks = re.sub(r"^:(?:start|end)_line:.*\n|^-{7}\n", "", diff, flags=re.M)
    return tools.changes_of_replacements(path, blocks) or [tools.change_of_diff(path, diff)]


def _files(fields: Mapping[str, Any], path: str) -> list[tuple[str, str]]:
    """Return each file that a call names, with any diff. Roo Code can name several."""
    if path:
        return [(path, text_of(fields.get("diff")))]
    if isinstance(listed := fields.get("files"), list):
        return [(text_of(file.get("path")), text_of(file.get("diff"))) for file in listed if isinstance(file, dict)]
    parts = re.split(r"<path>([^<]*)</path>", text_of(fields.get("args")))[1:]
    return [(file, rest.replace("<![CDATA[", "\n")) for file, rest in zip(parts[::2], parts[1::2], strict=True)]


def _user(blocks: list[Block], out: Transcript) -> None:
    texts = [block.text or "" for block in blocks if block.type == "text"]
    for block in blocks:
        if block.type == "tool_result":
            _result(block.tool_use_id, text_of(block.content), bool(block.is_error), out)
    while texts:
        text = texts.pop(0)
        if heading := _RESULT.match(text):
            _result(None, text[heading.end() :] or (texts.pop(0) if texts else ""), False, out)
        elif _FEEDBACK.match(text):
            out.prompt(_feedback(text)[0])
        elif typed := _TYPED.search(text):
            out.prompt(typed[2])
        elif len(blocks) == 1 and not text.lstrip().startswith(_NOT_TYPED):
            out.prompt(text.partition("<environment_details>")[0])


def _result(id: str | None, text: str, failed: bool, out: Transcript) -> None:
    kind = out.pending_kind(id)
    status = None
    failed = failed or bool(_FAILURE.match(text))
    feedback, text = _feedback(text)
    # Tags in a file's content or a command's output do not mark a prompt.
    typed = _TYPED.search(text) if kind not in (READ, COMMAND) or "following feedback:" in text else None
    if kind == COMMAND and (heading := _STATUS.match(text)):
        status = tools.exit_code_in(heading[0])
        text = text[heading.end() :]
    if kind or not typed:
        out.result(id, text.replace(typed[0], "") if typed else text, exit=status, failed=failed)
    out.prompt(typed[2] if typed else feedback)


def _feedback(text: str) -> tuple[str, str]:
    """Split a result into what the person wrote on approving or refusing the call, and the rest."""
    match = _FEEDBACK.match(text)
    return (text_of(tools.fields_of(match[0]).get("feedback")), text[match.end() :]) if match else ("", text)
