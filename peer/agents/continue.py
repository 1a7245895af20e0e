"""Continue, in editors and as the CLI `cn`: one JSON document for each session, with no times in it."""

from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND
from peer.agents import wiring
from peer.agents.families import chat
from peer.agents.kit import tools
from peer.agents.kit.agent import Agent
from peer.agents.kit.documents import Document, each, load, load_optional, saved_at
from peer.agents.kit.editors import path_of
from peer.agents.kit.own_text import is_own_result
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.agents.wiring.documents import Document as Configuration
from peer.agents.wiring.parts import Fill

_OWN_FILE = f"# {wiring.OWN_MARK}\nname: Peer\nversion: 1.0.0\nschema: v1\n"
_LIST = "sessions.json"
_UNTITLED = "New Session", "Untitled Session"


class Details(Struct, rename="camel", gc=False):
    cached_tokens: int | None = None


class Usage(Struct, rename="camel", gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: Details | None = None


class Message(Struct, rename="camel", gc=False):
    role: str
    content: Any = None
    tool_calls: list[chat.ToolCall] | None = None
    tool_call_id: str | None = None


class Output(Struct, gc=False):
    content: str | None = None
    status: str | None = None


class State(Struct, rename="camel", gc=False):
    tool_call_id: str | None = None
    tool_call: chat.ToolCall | None = None
    status: str = ""
    output: list[Output] | None = None


class Item(Struct, rename="camel", gc=False):
    message: Message
    tool_call_states: list[State] | None = None
    tool_call_state: State | None = None
    conversation_summary: str | None = None


class Session(Struct, rename="camel"):
    history: list[Raw]
    session_id: str | None = None
    title: str | None = None
    workspace_directory: str | None = None
    chat_model_title: str | None = None
    usage: Usage | None = None


class Listed(Struct, rename="camel", gc=False):
    session_id: str | None = None
    date_created: str | float | None = None


def read_session(path: Path, out: Transcript) -> None:
    if path.name == _LIST:
        return
    session: Session = load(path, Session)
    out.session(session.session_id or path.stem)
    out.place(path_of(session.workspace_directory))
    out.title(None if session.title in _UNTITLED else session.title)
    out.model(session.chat_model_title)
    listed = load_optional(path.with_name(_LIST), list[Listed]) or ()
    created = next((milliseconds(one.date_created) for one in listed if one.session_id == out.session_id), 0)
    items = list(each(session.history, Item, out))
    last = next((item for item in reversed(items) if item.message.role == "user"), None)
    out.time = created or saved_at(path)
    for item in items:
        if item is last and item is not items[0]:  # the latest turn is as old as the file
            out.time = max(out.time, saved_at(path))
        _item(item, out)
    if used := session.usage:
        cached = (used.prompt_tokens_details or Details()).cached_tokens
        fresh = used.prompt_tokens or 0  # only some providers count the cache in it
        out.usage(fresh - cached if cached and cached <= fresh else fresh, used.completion_tokens, cached, "total")


def _item(item: Item, out: Transcript) -> None:
    message, text = item.message, text_of(item.message.content)
    if message.role == "user":
        out.prompt(text)
    elif message.role == "assistant":
        out.reply("" if text == item.conversation_summary else text)
        listed = item.tool_call_states or filter(None, [item.tool_call_state])
        states = {state.tool_call_id: state for state in listed}
        for call in message.tool_calls or [state.tool_call for state in states.values() if state.tool_call]:
            _call(call, states.get(call.id) or State(), out)
    elif message.role == "tool":
        if out.awaited(message.tool_call_id):
            out.result(message.tool_call_id, text)
    elif message.role not in ("system", "thinking"):
        out.unknown(f"message from {message.role}")
    if item.conversation_summary:
        out.compaction(item.conversation_summary)


def _call(call: chat.ToolCall, state: State, out: Transcript) -> None:
    text = "\n".join(one.content or "" for one in state.output or ())
    if state.status == "generating":
        return
    if is_own_result(text) and (call.function or call).name not in ("Bash", "run_terminal_command"):
        out.tool("", "", call.id, own=True)
    else:
        chat.call(out, call)
    failed, status = state.status in ("errored", "canceled"), None
    if out.awaited(call.id) == COMMAND:
        ending = " ".join(one.status or "" for one in state.output or ())
        status = tools.exit_in(ending or (text.partition("\n")[0] if failed else ""))
        status = 0 if status is None and ending == "Command completed" else status
    if state.output or failed:
        out.result(call.id, text, exit=status, failed=failed)


class Server(wiring.Item):
    """The CLI reads only `config.yaml`. Where there is none, a new one would hide an older `config.json`."""

    def add(self, document: Configuration, fill: Fill) -> None:
        document.text = document.text or _OWN_FILE
        super().add(document, fill)

    def remove(self, document: Configuration, fill: Fill) -> None:
        super().remove(document, fill)
        document.discard(_OWN_FILE, mark=wiring.OWN_MARK)


def _server(*paths: str) -> Server:
    return Server(wiring.Role.MCP, paths, ("mcpServers",), {"name": "peer", **wiring.SERVER}, mark="peer")


WIRING = wiring.Wiring(
    home=("$CONTINUE_GLOBAL_DIR", "~/.continue"),
    programs=("cn",),
    parts=(_server("mcpServers/peer.yaml", "config.yaml"), wiring.skill()),
    project_parts=(_server(".continue/mcpServers/peer.yaml"), wiring.skill(".continue/skills/peer/SKILL.md")),
    start=("cn", "{prompt}"),
    resume=("cn", "--fork", "{id}"),
    checked=wiring.Checked.CLIENT,
)

AGENT = Agent(
    name="continue",
    title="Continue",
    stores=("~/.continue", "$CONTINUE_GLOBAL_DIR"),
    sources=(Document("sessions/*.json", read_session, rewinds=False),),  # the CLI's compaction drops earlier turns
    wiring=WIRING,
)
