"""Messages in the form of Google's API, and the tools that Gemini CLI and Qwen Code have in common."""

import re
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND, EDIT, READ
from peer.agents.kit import tools
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import parse, split_tags, text_of

_INJECTED = frozenset(["session_context", "hook_context", "loaded_context", "system-reminder", "state_snapshot"])
_NOT_TYPED = (
    "<qwen:",
    "This is the Gemini CLI. We are setting up the context",
    "This is the Qwen Code. We are setting up the context",
    "System: Please continue.",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
)
_ATTACHED = "--- Content from referenced files ---"
_BARE_COMMAND = re.compile(r"/[a-z-]+")
_RAN = "I ran the following shell command:\n```sh\n"
_PRODUCED = "\n```\n\nThis produced the following result:\n```\n"
_STATUS = re.compile(r"^Exit Code: (-?\d{1,10}|\(none\))$", re.M)
_TRAILER = re.compile(r"(?:Error|Exit Code|Signal|Background PIDs|Process Group PGID): ")
_OUTPUT = re.compile(r"^(?:Output|Stdout): ", re.M)


class FunctionCall(Struct, gc=False):
    name: str = ""
    id: str | None = None
    args: Any = None


class Response(Struct, gc=False):
    output: Raw = Raw(b"null")  # most of it is files that were read, which need no decoding
    error: Any = None
    content: Any = None


class FunctionResponse(Struct, gc=False):
    id: str | None = None
    response: Response | str | None = None


class Part(Struct, rename="camel", gc=False):
    text: str | None = None
    thought: bool | str | None = None
    function_call: FunctionCall | None = None
    function_response: FunctionResponse | None = None


Content = str | Part | list[Part | str] | None


def parts_of(content: Content) -> list[Part]:
    if not content:
        return []
    listed = content if isinstance(content, list) else [content]
    return [Part(part) if isinstance(part, str) else part for part in listed]


def text_of_parts(parts: list[Part]) -> str:
    """Return the text of a message, without the model's thinking."""
    return "".join(part.text for part in parts if part.text and not part.thought)


def user(out: Transcript, parts: list[Part], id: str | None) -> None:
    """Record what the person typed or ran, or the summary that stands in for earlier turns."""
    typed = []
    for part in parts:
        text, elements = split_tags(part.text or "", _INJECTED)
        if "state_snapshot" in elements:
            return out.compaction(elements["state_snapshot"], id)
        if text.startswith(_RAN):
            script, _, output = text.removeprefix(_RAN).partition(_PRODUCED)
            out.command(script, id)
            return out.result(id, output.removesuffix("\n```"))
        text, attached, _ = text.partition(_ATTACHED)
        if text and not text.lstrip().startswith(_NOT_TYPED) and not _BARE_COMMAND.fullmatch(text.strip()):
            typed.append(text)
        if attached:
            break
    return out.prompt("\n".join(typed), id)


def call(out: Transcript, name: str, arguments: object, id: str | None) -> None:
    if name == "tool_call" and isinstance(arguments, dict):  # how Qwen Code calls a tool that it loaded late
        name, arguments = str(arguments.get("name") or name), arguments.get("arguments")
    tools.call(out, name, arguments, id)


def result(out: Transcript, id: str | None, parts: list[Part], *, failed: bool) -> None:
    responses = [part.function_response.response for part in parts if part.function_response]
    response = responses[0] if responses else None
    kind = out.pending_kind(id)
    failed = failed or (isinstance(response, Response) and bool(response.error))
    if kind in (READ, EDIT) and not failed:
        return out.result(id)
    if isinstance(response, Response):
        response = text_of(response.error or parse(response.output) or response.content)
    text = unwrapped(response or text_of_parts(parts))
    if kind != COMMAND:
        return out.result(id, text, failed=failed)
    text, status = shell_report(text)
    return out.result(id, text, exit=status, failed=failed)


def unwrapped(text: str) -> str:
    """Return a tool's output without the elements that the agent put around it."""
    rest = split_tags(text, ("hook_context", "system-reminder"))[0]
    if rest.startswith("<untrusted_context>\n"):
        return rest.removeprefix("<untrusted_context>\n").rpartition("\n</untrusted_context>")[0] or rest
    return rest


def shell_report(report: str) -> tuple[str, int | None]:
    """Split the shell tool's report into the command's output and its exit code."""
    start = _OUTPUT.search(report)
    last_line = report.rfind("\nProcess Group PGID: ")
    if not start or (last_line < 0 and not report.startswith(("Output: ", "Command: "))):
        return report, tools.exit_code_in(report[-200:]) if report.startswith("Command: ") else None
    lines = report[start.end() : last_line if last_line >= start.end() else None].split("\n")
    trailer: list[str] = []
    while len(lines) > 1 and len(trailer) < 4 and _TRAILER.match(lines[-1]):
        if lines[-1].startswith("Error: ") and lines[-1] != "Error: (none)":
            break  # as likely the command's own last line as the client's
        trailer.append(lines.pop())
    exit_line = _STATUS.search("\n".join(trailer))
    killed = any(line.startswith("Signal: ") and line[8:] not in ("(none)", "0") for line in trailer)
    if exit_line:
        status = None if exit_line[1] == "(none)" else int(exit_line[1])
    elif killed:
        status = None
    else:  # newer versions of Gemini CLI give the exit code only when it is not 0
        status = 0
    output = "\n".join(lines).removesuffix("\nStderr: (empty)")
    return "" if output == "(empty)" else output, status
