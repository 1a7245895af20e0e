"""Declares what connects Peer to an agent: MCP server, hooks and guidance. `peer install` and `peer doctor` act on it.

Placeholders in paths, keys and values:
    {program}, {arguments}   the MCP server's executable, and its arguments as a list; {argv} is both in one list
    {hook}                   the shell command `peer hook AGENT`; {hook_json} is the same as a JSON array, for plugins
    {peer}                   the shell command `peer`
    {home}, {project}        the agent's folder, and the project of `peer install --project`
    {guidance}               the text that tells an agent how to use Peer
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from peer.agents.kit.transcript_writer import SessionCopy, WrittenSession
from peer.agents.wiring.config_text import ConfigText, Unusable
from peer.agents.wiring.dialect import CLAUDE_EVENTS, PLUGIN, Dialect, Payload, claude_events, claude_reply, plain_reply
from peer.agents.wiring.editing import Keys
from peer.agents.wiring.parts import OWN_MARK, Block, Entry, File, Item, Part, Role

__all__ = [
    "CLAUDE_EVENTS", "OWN_MARK", "PLUGIN", "PROJECT_SKILL", "SERVER", "SHARED_SKILL", "Block", "Checked", "Dialect",
    "Entry", "File", "Item", "Part", "Payload", "Role", "Wiring", "claude_events", "claude_reply", "command_hooks",
    "escaped_mention", "guidance_block", "mcp", "plain_reply", "plugin", "setting", "skill", "slash_command",
]  # fmt: skip

Paths = str | tuple[str, ...]
SERVER = {"command": "{program}", "args": "{arguments}"}
RECALL_SUMMARY = "Search earlier sessions and notes, from every agent and machine"
RECALL_PROMPT = "Search Peer's memory with its `recall` tool, or with `peer search`, and tell me what bears on: "
_SKILL = f"""---
name: peer
description: >-
  Search the user's earlier coding sessions and notes, from every agent and machine. Use when the user refers to past
  work, when an error may have been solved before, or before reversing a decision. Also keeps notes for later.
---
<!-- {OWN_MARK}, which replaces any changes. -->

{{guidance}}
"""


class Checked(StrEnum):
    """What the support for an agent was checked against."""

    CLIENT = "real client"
    SAMPLE = "real sample"
    DOCUMENTATION = "documentation"


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """How Peer is installed into an agent, and how the agent is started.

    The agent counts as present when its home exists, or one of its programs is on the PATH.
    """

    home: tuple[str, ...]  # each starts with `~` or a `$VARIABLE`: a set variable wins, then a folder that exists
    parts: tuple[Part, ...]
    checked: Checked
    every_home: bool = False  # wire each home that exists, as for an extension of several editors
    project_parts: tuple[Part, ...] = ()  # for one project only; their paths start from its root
    programs: tuple[str, ...] = ()
    dialect: Dialect | None = None
    # Patterns for the files that it loads by itself, in its folder and those above it in the project, or under `~/`.
    # `A B|C` means A and B, or C in a folder that has neither.
    instructions: tuple[str, ...] = ("AGENTS.md",)
    chooses_instructions_once: bool = False  # an A in any of those folders rules out C in all of them
    follows_imports: bool = False  # it also loads what an instruction file names as `@PATH`
    # The command that opens a session with a brief. The brief is in the {file}, alone in a {folder}, and the short
    # {prompt} tells the agent to read it.
    start: tuple[str, ...] = ()
    mention: Callable[[str], str] = str  # spells a path in a prompt, if possible so that the agent attaches the file
    resume: tuple[str, ...] = ()  # the command that reopens the session {id}, in the folder {cwd}
    own_id: Callable[[str], str] = str  # turns Peer's id for a session back into the agent's
    write: Callable[[SessionCopy], WrittenSession | None] | None = None  # converts a session; None if it cannot now
    advice: str = ""  # what the person still has to do after installing
    # Given the home and any project, returns what the person must do before Peer's hooks will run, or "".
    hooks_blocked: Callable[[Path, Path | None], str] | None = None


def mcp(path: Paths, keys: Keys = ("mcpServers", "peer"), value: Mapping[str, Any] = SERVER, **more: Any) -> Part:
    """Return the entry for Peer's MCP server. `more` adds fields to it."""
    return Entry(Role.MCP, path, keys, {**value, **more})


def command_hooks(path: Paths, events: Iterable[str], *, timeout: int = 10) -> list[Part]:
    """Return a hook in Claude Code's shape for each event. The timeout is in the agent's own unit."""
    group = {"hooks": [{"type": "command", "command": "{hook}", "timeout": timeout}]}
    return [Item(Role.HOOKS, path, ("hooks", event), group) for event in events]


def plugin(path: Paths, source: str, *more: str) -> Part:
    """Return a plugin made of files from `plugins/`. JavaScript ones start with `ask.js`, which calls `peer hook`."""
    names = ["ask.js", source, *more] if source.endswith(".js") else [source]
    return File(Role.HOOKS, path, tuple(Path(__file__).with_name("plugins") / name for name in names))


def skill(path: Paths = "skills/peer/SKILL.md") -> Part:
    return File(Role.GUIDANCE, path, _SKILL)


def guidance_block(path: Paths) -> Part:
    return Block(Role.GUIDANCE, path, "{guidance}")


def slash_command(path: str, arguments: str = "$ARGUMENTS") -> Part:
    """Return the file that defines `/recall`, as Markdown with front matter or as TOML."""
    if path.endswith(".toml"):
        text = f'# {OWN_MARK}\ndescription = "{RECALL_SUMMARY}"\nprompt = "{RECALL_PROMPT}{arguments}"\n'
    else:
        text = f"---\n# {OWN_MARK}\ndescription: {RECALL_SUMMARY}\n---\n{RECALL_PROMPT}{arguments}\n"
    return File(Role.COMMAND, path, text)


def escaped_mention(path: str) -> str:
    """Return `@PATH` with a backslash before each character that could end the path."""
    return "@" + re.sub(r"[^\w/.-]", r"\\\g<0>", path)


def setting(path: Path, *keys: str) -> Any:
    """Return a value from an agent's configuration, or None if it has none that can be read."""
    try:
        return ConfigText(path.suffix, path.read_text("utf-8-sig")).get(keys)
    except (OSError, UnicodeDecodeError, Unusable):
        return None


PROJECT_SKILL = skill(".agents/skills/peer/SKILL.md")
SHARED_SKILL = skill("~/.agents/skills/peer/SKILL.md")  # stays until the last agent that reads it is unwired
