"""Continue, in editors and as the CLI `cn`: one JSON document for each session, with no times in it."""

from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from crdt.sessions import COMMAND
from peer.agents import Agent, wiring
from peer.agents.families import chat
from peer.agents.kit import tools
from peer.agents.kit.editors import path_of
from peer.agents.kit.own_text import is_own_result
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.agents.kit.whole_files import WholeFile, decode_each, load, load_optional, modified_ms
from peer.agents.wiring.config_text import ConfigText
from peer.agents.wiring.parts import Fill

_HEADER = f"# {wiring.OWN_MARK}\nname: Peer\nversion: 1.0.0\nschema: v1\n"
_INDEX_FILE = "sessions.json"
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


class Listing(Struct, rename="camel", gc=False):
    session_id: str | None = None
    date_created: str | float | None = None


def read_session(path: Path, out: Transcript) -> None:
    if path.name == _INDEX_FILE:
        return
    session: Session = load(path, Session)
    out.session(session.session_id or path.stem)
    out.place(path_of(session.workspace_directory))
    out.title(None if session.title in _UNTITLED else session.title)
    out.model(session.chat_model_title)
    listings = load_optional(path.with_name(_INDEX_FILE), list[Listing]) or ()
    created = next((milliseconds(entry.date_created) for entry in listings if entry.session_id == out.session_id), 0)
    items = list(decode_each(session.history, Item, out))
    last_prompt = next((item for item in reversed(items) if item.message.role == "user"), None)
    out.time = created or modified_ms(path)
    for item in items:
        if item is last_prompt and item is not items[0]:  # the file was last saved during the latest turn
            out.time = max(out.time, modified_ms(path))
        _item(item, out)
    if usage := session.usage:
        cached = (usage.prompt_tokens_details or Details()).cached_tokens
        uncached = usage.prompt_tokens or 0
        if cached and cached <= uncached:  # only some providers count the cache as part of the prompt
            uncached -= cached
        out.usage(uncached, usage.completion_tokens, cached, "total")


def _item(item: Item, out: Transcript) -> None:
    message = item.message
    text = text_of(message.content)
    if message.role == "user":
        out.prompt(text)
    elif message.role == "assistant":
        out.reply("" if text == item.conversation_summary else text)
        call_states = item.tool_call_states or filter(None, [item.tool_call_state])
        states = {state.tool_call_id: state for state in call_states}
        for call in message.tool_calls or [state.tool_call for state in states.values() if state.tool_call]:
            _call(call, states.get(call.id) or State(), out)
    elif message.role == "tool":
        if out.pending_kind(message.tool_call_id):
            out.result(message.tool_call_id, text)
    elif message.role not in ("system", "thinking"):
        out.unknown(f"message from {message.role}")
    if item.conversation_summary:
        out.compaction(item.conversation_summary)


def _call(call: chat.ToolCall, state: State, out: Transcript) -> None:
    text = "\n".join(output.content or "" for output in state.output or ())
    if state.status == "generating":
        return
    if is_own_result(text) and (call.function or call).name not in ("Bash", "run_terminal_command"):
        out.tool("", "", call.id, own=True)
    else:
        chat.call(out, call)
    failed = state.status in ("errored", "canceled")
    status = None
    if out.pending_kind(call.id) == COMMAND:
        ending = " ".join(output.status or "" for output in state.output or ())
        status = tools.exit_code_in(ending or (text.partition("\n")[0] if failed else ""))
        if status is None and ending == "Command completed":
            status = 0
    if state.output or failed:
        out.result(call.id, text, exit=status, failed=failed)


class Server(wiring.Item):
    """Peer's entry in a list of MCP servers, in a file that is given a header if Peer creates it.

    The CLI reads only `config.yaml`. That file is never created, since it would hide an older `config.json`.
    """

    def add(self, config: ConfigText, fill: Fill) -> None:
        config.text = config.text or _HEADER
        super().add(config, fill)

    def remove(self, config: ConfigText, fill: Fill) -> None:
        super().remove(config, fill)
        config.discard(_HEADER, mark=wiring.OWN_MARK)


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
    formats=(WholeFile("sessions/*.json", read_session, rewinds=False),),  # the CLI's compaction drops earlier turns
    wiring=WIRING,
)
