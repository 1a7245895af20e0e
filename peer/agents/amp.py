"""Amp: one JSON document for each thread. Newer versions keep threads on a server, and a plugin copies them."""

from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from peer.agents import Agent, wiring
from peer.agents.kit import tools
from peer.agents.kit.editors import path_of
from peer.agents.kit.transcript import Transcript
from peer.agents.kit.values import milliseconds, text_of
from peer.agents.kit.whole_files import WholeFile, decode_each, load, modified_ms

_FAILED = "error", "cancelled", "rejected-by-user"
_PLUGINS_FOLDER = "/.config/amp/plugins"  # which the plugin of Peer 0.1.0 gives as every thread's folder


class Run(Struct, gc=False):
    status: str = ""
    result: Any = None
    output: Any = None
    error: Any = None


class Block(Run, gc=False):
    """A part of a message. In the copies that the plugin makes, a result's fields are here instead of in `run`."""

    type: str = ""
    text: str | None = None
    id: str | None = None
    name: str = ""
    input: Any = None
    complete: bool = True
    call: str | None = field(default=None, name="toolUseID")
    run: Run | None = None
    summary: Any = None
    args: Any = None
    tool_run: Run | None = field(default=None, name="toolRun")


class Usage(Struct, rename="camel", gc=False):
    model: str | None = None
    timestamp: str | float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None


class Meta(Struct, rename="camel", gc=False):
    sent_at: float | str | None = None


class Message(Struct, gc=False):
    role: str
    content: list[Block] | str
    meta: Meta | None = None
    usage: Usage | None = None


class Repository(Struct):
    url: str | None = None
    ref: str | None = None
    sha: str | None = None


class Tree(Struct):
    uri: str | None = None
    repository: Repository | None = None


class Environment(Struct):
    initial: "Environment | None" = None
    trees: list[Tree] | None = None


class Thread(Struct):
    messages: list[Raw]
    id: str | None = None
    title: str | None = None
    created: float | str | None = None
    env: Environment | None = None
    main: str | None = field(default=None, name="mainThreadID")


def read_thread(path: Path, out: Transcript) -> None:
    thread: Thread = load(path, Thread)
    out.session(thread.id or path.stem)
    trees = thread.env and thread.env.initial and thread.env.initial.trees
    if trees and not (trees[0].uri or "").endswith(_PLUGINS_FOLDER):
        tree = trees[0]
        git = tree.repository or Repository()
        out.place(path_of(tree.uri), (git.ref or "").removeprefix("refs/heads/"), git.sha, git.url)
    out.title(thread.title)
    out.parent(thread.main, "subagent")
    out.time = milliseconds(thread.created) or modified_ms(path)
    for number, message in enumerate(decode_each(thread.messages, Message, out)):
        usage = message.usage or Usage()
        out.time = milliseconds((message.meta and message.meta.sent_at) or usage.timestamp) or out.time
        blocks = [Block(type="text", text=message.content)] if isinstance(message.content, str) else message.content
        text = "\n".join(block.text or "" for block in blocks if block.type == "text")
        if message.role in ("user", "assistant"):
            add_message = out.prompt if message.role == "user" else out.reply
            add_message(text, str(number))
        elif message.role != "info":
            out.unknown(f"message from {message.role}")
        for block in blocks:
            _block(block, out)
        out.model(usage.model)
        uncached = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0)
        out.usage(uncached, usage.output_tokens, usage.cache_read_input_tokens, str(number))


def _block(block: Block, out: Transcript) -> None:
    if block.type == "tool_use":
        if block.complete:
            tools.call(out, block.name, block.input, block.id)
    elif block.type == "tool_result":
        _result(block.call, block.run or block, out)
    elif block.type == "manual_bash_invocation":
        tools.call(out, "bash", block.args)
        _result(None, block.tool_run or Run(), out)
    elif block.type == "summary":
        out.compaction(text_of(block.summary.get("summary") if isinstance(block.summary, dict) else block.summary))
    elif block.type not in ("text", "thinking", "redacted_thinking", "image"):
        out.unknown(f"block {block.type}")


def _result(id: str | None, run: Run, out: Transcript) -> None:
    if run.status not in ("done", "", *_FAILED):
        return
    result = run.output if run.result is None else run.result
    fields = tools.fields_of(result)
    status = fields.get("exitCode")
    text = text_of([fields.get(name) for name in ("output", "content", "diff", "input")])
    error = run.error.get("message") if isinstance(run.error, dict) else run.error
    if not text and "exitCode" not in fields:
        text = tools.format_fields(fields)
    text = text_of([text, error])
    out.result(id, text, exit=status if isinstance(status, int) and status >= 0 else None, failed=run.status in _FAILED)


def _wiring_parts(folder: str) -> tuple[wiring.Part, ...]:
    return (
        wiring.mcp((f"{folder}settings.json", f"{folder}settings.jsonc"), ("amp.mcpServers", "peer")),
        wiring.plugin(f"{folder}plugins/peer.ts", "amp.js"),
    )


WIRING = wiring.Wiring(
    home=("$XDG_CONFIG_HOME/amp", "~/.config/amp"),
    instructions=("AGENTS.md|AGENT.md|CLAUDE.md", "~/.config/amp/AGENTS.md"),
    programs=("amp",),
    parts=(*_wiring_parts(""), wiring.guidance_block("AGENTS.md")),
    project_parts=(*_wiring_parts(".amp/"), wiring.PROJECT_SKILL),
    dialect=wiring.Dialect(wiring.PLUGIN.events, context_events=("UserPromptSubmit",), reply=wiring.PLUGIN.reply),
    start=("amp", "--execute", "{prompt}"),
    resume=("amp", "threads", "continue", "{id}"),
    checked=wiring.Checked.SAMPLE,
)

AGENT = Agent(
    name="amp",
    title="Amp",
    stores=("~/.local/share/amp", "$XDG_DATA_HOME/amp"),
    formats=(
        WholeFile("threads/*.json", read_thread),
        WholeFile("peer-threads/*.json", read_thread, identity=lambda path: path.stem.partition("@")[0], spool=True),
    ),
    wiring=WIRING,
)
