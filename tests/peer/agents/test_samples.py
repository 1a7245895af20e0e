"""Compares what is read from public samples with counts of their raw records. The samples are not in this tree."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import zstandard

from peer import agents
from tests.peer.agents.stores import is_database, lay_out
from tests.support.capture import captured
from tests.support.machines import ROOT

SAMPLES = Path(os.environ.get("PEER_SAMPLES") or ROOT.parent / "shared/samples/public")
pytestmark = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the public samples are not in ../shared")

PLACES = {  # for each sample file or folder, where it goes in the agent's store
    "aider/agentsview/myrepo": "",
    "aider/aider-repo/*": ".aider.chat.history.md",
    "amp/git-ai/*": "threads/{name}",
    "antigravity/agent-sessions/*": "brain/s/.system_generated/logs/transcript.jsonl",
    "antigravity/deja": "",
    "claude-code/agent-sessions/subagent": "projects/p",
    "claude-code/*/*.jsonl": "projects/p/{name}",
    "cline/cline-repo": "sessions/s",
    "cline/cline-repo/basic.compaction.json": "sessions/s/s.messages.json",
    "cline/deja/*": "",
    "codex/*/*": "sessions/2026/01/01/rollout-{name}",
    "continue/*/*": "sessions/{name}",
    "copilot-cli/*/*.jsonl": "session-state/s/events.jsonl",
    "copilot-cli/agent-sessions/session-state": "session-state",
    "copilot-cli/deja": "session-state",
    "crush/deja/*": "crush.db",
    "cursor/agent-sessions/*": "chats/a/s/store.db",
    "cursor/deja": "",
    "cursor/git-ai/*": "projects/Users-user-Desktop-testing-gitflows-git-ai/agent-transcripts/s/s.jsonl",
    "dsh/codeburn/*": "sessions/p/s/session.jsonl",
    "dsh/deja": "",
    "dsh/dsh-repo/*/*": "sessions/p/s/session.jsonl",
    "gemini-cli/*/*": "tmp/p/chats/{name}",
    "goose/deja/sessions/*.jsonl": "sessions/{name}",
    "goose/deja/sessions/*.sql": "sessions/sessions.db",
    "grok-build/agent-sessions": "sessions/p/s",
    "grok-build/agent-sessions/subagent": "sessions/p/s",
    "grok-build/agentsview/*": "sessions",
    "grok-build/deja": "",
    "hermes/*/*.json": "sessions/session_{name}",
    "hermes/deja/*/*/*.sql": "state.db",
    "kimi-code/agent-sessions/*wire.jsonl": "sessions/p/s/agents/main/wire.jsonl",
    "kimi-code/kimi-repo/sessions/*": "sessions/p/{name}",
    "kimi-code/kimi-repo/legacy*": "sessions/p/s",
    "kimi-code/kimi-repo/legacy*/context.jsonl": "sessions/p/s/context.jsonl",
    "omp/*/*": "p/{name}",
    "openclaw/agent-sessions/*": "agents/main/sessions/{name}",
    "openclaw/deja/agents": "agents",
    "openclaw/deja/*.sql": "agents/main/agent/openclaw-agent.sqlite",
    "opencode/agent-sessions/*": "storage",
    "opencode/[dg]*/*": "opencode.db",
    "pi/*/*": "p/{name}",
    "prime-agent/*/*": "sessions/{name}",
    "qwen-code/agent-sessions/*": "projects/p/chats/{name}",
    "qwen-code/deja": "",
    "roo-code/deja": "",
    "vscode-copilot-chat/*/[se][em]*": "workspaceStorage/w/chatSessions/{name}",
    "vscode-copilot-chat/*/ext*": "workspaceStorage/w/GitHub.copilot-chat/transcripts/{name}",
    "zed/*/*": "threads/threads.db",
}


NOT_TYPED = "<environment_context>", "<local-command-", "<system-reminder>", "[Request interrupted", "Caveat: The"


def has(**fields):
    return lambda record: all(record.get(name) == value for name, value in fields.items())


def said_by_user(record):
    content = record.get("content") or (record["message"].get("content") if type(record.get("message")) is dict else "")
    blocks = [{"text": content}] if isinstance(content, str) else content or ()
    texts = [block if isinstance(block, str) else block.get("text") for block in blocks]
    return record.get("role") == "user" and any(text and not text.startswith(NOT_TYPED) for text in texts)


# For each agent, two tests of a JSON object at any depth: is it a message from the user, and is it a tool call?
ANTHROPIC = said_by_user, has(type="tool_use")
PI = said_by_user, has(type="toolCall")
OPENAI = said_by_user, lambda record: "arguments" in record
COPILOT = has(type="user.message"), lambda record: {"toolCallId", "name"} <= record.keys()
RAW = {
    **dict.fromkeys(("amp", "claude", "cline", "cursor", "goose", "roo"), ANTHROPIC),
    **dict.fromkeys(("omp", "openclaw", "pi", "prime-agent"), PI),
    **dict.fromkeys(("continue", "hermes"), OPENAI),
    "antigravity": (
        lambda record: record.get("source") == "USER_EXPLICIT" or record.get("type") == "USER_INPUT",
        lambda record: "args" in record,
    ),
    "codex": (said_by_user, lambda record: record.get("type") in ("function_call", "custom_tool_call")),
    "copilot": COPILOT,
    "crush": (has(role="user"), has(type="tool_result")),
    "dsh": (
        lambda record: record.get("type") == "user/message" and record["data"]["source"]["kind"] == "user",
        has(type="tool/call"),
    ),
    "gemini": (has(type="user"), lambda record: {"name", "args"} <= record.keys()),
    "grok": (
        lambda record: (
            (
                "user" in (record.get("type"), record.get("role"))
                and record.get("synthetic_reason") in (None, "interjection")
            )
            or record.get("sessionUpdate") == "user_message_chunk"
        ),
        lambda record: "arguments" in record or "tool_type" in record,
    ),
    "kimi": (
        lambda record: (
            said_by_user(record) and record.get("origin", {}).get("kind", "user") in ("user", "system_trigger")
        ),
        lambda record: record.get("type") == "tool.call" or "function" in record,
    ),
    "opencode": (lambda record: "user" in (record.get("role"), record.get("type")), has(type="tool")),
    "qwen": (
        lambda record: record.get("type") == "user" and record.get("subtype") != "notification",
        lambda record: "functionCall" in record,
    ),
    "vscode": (
        lambda record: {"requestId", "message"} <= record.keys() or COPILOT[0](record),
        lambda record: {"name", "arguments"} <= record.keys(),
    ),
    "zed": (lambda record: "User" in record or record.get("role") == "user", lambda record: "ToolUse" in record),
}

# Where prompts and calls rightly differ from those counts, and the records that cannot be used.
DIFFERENCES = {
    "aider/agentsview/myrepo": (0, -1, 0),  # one edit is announced twice
    # `/help hi`, and a prompt that starts with a blank line; four more blocks than edited files, and five notices in
    # launches where nothing was said.
    "aider/aider-repo/chat-history-excerpt.md": (2, 4 - 5, 0),
    "antigravity/agent-sessions/cli_small.jsonl": (0, 7, 1),  # results whose calls were cut; a step without its source
    # The catalogues are no sessions, and blanked ids make many of their records one. Claude Code's has two meta
    # messages, a summary and blanked origins; Codex's has prompts and calls that are only events.
    "claude-code/agent-sessions/record-catalogue.jsonl": (-5, 0, 1),
    "codex/agent-sessions/record-catalogue.jsonl": (3, 3, 0),
    "claude-code/claude-code-log/edge_cases.jsonl": (0, 0, 6),  # lines that are broken on purpose
    "claude-code/episodic-memory/large-conversation.jsonl": (-1, 0, 0),  # `/context`, which never reached the model
    "codex/agent-sessions/large.jsonl": (0, 0, 2),  # types that Codex does not have
    "codex/trajectory/cleanup.jsonl": (0, 0, 1),  # a line that is not JSON
    "copilot-cli/agent-sessions/record-catalogue.jsonl": (0, -1, 1),  # blanked ids make two calls one; a lone result
    "copilot-cli/trajectory/tool-calls.jsonl": (1, 0, 0),  # its prompt is only in a hook's input
    "cursor/agent-sessions/store.db": (0, 0, 1),  # it has no messages
    "kimi-code/kimi-repo/legacy-with-tool-calls": (0, -1, 0),  # both of its files hold the call
    "omp/trajectory/cleanup.jsonl": (0, 1, 2),  # a command that the person ran; a broken line and a lone result
}


def objects(value):
    if isinstance(value, dict):
        yield value
        value = [member for name, member in value.items() if name not in ("replacement_history", "toolCallStates")]
    for member in value if isinstance(value, list) else ():
        yield from objects(member)


def values_in(text):
    position, decoder = 0, json.JSONDecoder()
    while (position := text.find("{", position)) >= 0:
        try:
            value, position = decoder.raw_decode(text, position)
            yield value
        except ValueError:
            position += 1


def records(path):
    if not is_database(path):
        yield from values_in(path.read_text())
        return
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            for row in map(dict, db.execute(f"SELECT * FROM {table}")):
                cells = [unpacked(cell) if isinstance(cell, bytes) else str(cell) for cell in row.values()]
                yield [{"content": "any", **row}, *(value for cell in cells for value in values_in(cell))]


def unpacked(frame):
    return zstandard.ZstdDecompressor().decompressobj().decompress(frame).decode()


def counted(agent, store):
    """Count a store's prompts and tool calls without Peer's readers."""
    # These files repeat the session, or belong to another.
    copies = "*.compaction.json", "*.checkpoint.*", "source-v1.jsonl", "s/subagent/*"
    files = [path for path in store.rglob("*") if path.is_file() and not any(map(path.match, copies))]
    if agent == "aider":
        text = files[0].read_text()
        typed = re.findall(r"(?m)^(?!####).*\n#### +(?!/|Step 1|<blank>)\S", text)
        call = r"^(?:#### /(?:run|test) |> (?:Added \S+ to the chat|Commit |Removed: |Applied edit))"
        return len(typed), len(re.findall(call, text, re.M))
    raw_objects = [record for path in files for record in objects(list(records(path)))]
    return tuple(sum(map(matches, raw_objects)) for matches in RAW[agent])


def samples():
    return {
        str(path.relative_to(SAMPLES)): place
        for pattern, place in PLACES.items()
        for path in sorted(SAMPLES.glob(pattern))
    }


@pytest.mark.parametrize(("name", "place"), samples().items(), ids=list(samples()))
def test_a_sample_has_the_prompts_and_calls_of_its_raw_records(name, place, tmp_path):
    path = SAMPLES / name
    agent = max((agent for agent in agents.names() if name.startswith(agent)), key=len)
    place = place.format(name=path.name)
    if path.is_dir():
        shutil.copytree(path, tmp_path / place, dirs_exist_ok=True, copy_function=shutil.copyfile)
    else:
        lay_out(tmp_path, {place: path.read_text() if path.suffix == ".sql" else path.read_bytes()})
    prompts, calls = counted(agent, tmp_path)
    more_prompts, more_calls, skipped = DIFFERENCES.get(name, (0, 0, 0))

    capture = captured(agent, tmp_path, chats=True)

    sessions = capture.sessions.values()
    assert sum(len(session.of("prompt")) for session in sessions) == prompts + more_prompts
    assert sum(len(session.of("command", "read", "edit", "tool")) for session in sessions) == calls + more_calls
    assert sum(capture.skipped.values()) == skipped
    assert capture.problems == []


def test_no_sample_is_left_out():
    files = {path for path in SAMPLES.glob("*/**/*") if path.is_file() and path.parent.name != "LICENSES"}
    left = {path for path in files if not any(path.is_relative_to(SAMPLES / name) for name in samples())}
    assert {path.name for path in left} <= {"state.json"}
