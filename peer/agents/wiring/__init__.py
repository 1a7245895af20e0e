"""How Peer is wired into an agent, as a declaration. `peer install` and `peer doctor` act on it.

Placeholders in paths, keys and values:
    {program}, {arguments}   the MCP server's executable, and its arguments as a list; {argv} is both in one list
    {hook}                   the shell command `peer hook AGENT`; {hook_json} is the same as a JSON array, for plugins
    {peer}                   the shell command `peer`
    {home}, {project}        the agent's folder, and the project of `peer install --project`
    {guidance}               the text that tells an agent how to use Peer
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from peer.agents.kit.copies import Copy, Written
from peer.agents.wiring.dialect import CLAUDE_EVENTS, PLUGIN, Dialect, Payload, claude_events, claude_reply, plain_reply
from peer.agents.wiring.documents import Document, Keys, Unusable
from peer.agents.wiring.parts import OWN_MARK, Block, Entry, File, Item, Part, Role

__all__ = [
    "CLAUDE_EVENTS", "OWN_MARK", "PLUGIN", "PROJECT_SKILL", "SERVER", "SHARED_SKILL", "Block", "Checked", "Dialect",
    "Entry", "File", "Item", "Part", "Payload", "Role", "Wiring", "claude_events", "claude_reply", "command_hooks",
    "guidance_block", "mcp", "plain_reply", "plugin", "setting", "skill", "slash_command",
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
    CLIENT = "real client"
    SAMPLE = "real sample"
    DOCUMENTATION = "documentation"


@dataclass(frozen=True, kw_only=True)
class Wiring:
    """An agent counts as present when its home exists, or one of its programs is on the PATH."""

    home: tuple[str, ...]  # each starts with `~` or a `$VARIABLE`: a set variable wins, then a folder that exists
    parts: tuple[Part, ...]
    checked: Checked
    every_home: bool = False  # wire each home that exists, as for an extension of several editors
    project_parts: tuple[Part, ...] = ()  # for one project only; their paths start from its root
    programs: tuple[str, ...] = ()
    dialect: Dialect | None = None
    start: tuple[str, ...] = ()  # the command that opens a session with {prompt}
    resume: tuple[str, ...] = ()  # the command that reopens the session {id}, in the folder {cwd}
    own_id: Callable[[str], str] = str  # the agent's id for a session, where its reader added to it
    write: Callable[[Copy], Written | None] | None = None  # any session as one of its own; None if it cannot be now
    advice: str = ""  # what the person still has to do after installing
    # Given the home and any project, what to do if the agent will not run Peer's hooks.
    held_back: Callable[[Path, Path | None], str] | None = None


def mcp(path: Paths, keys: Keys = ("mcpServers", "peer"), value: Mapping[str, Any] = SERVER, **more: Any) -> Part:
    return Entry(Role.MCP, path, keys, {**value, **more})


def command_hooks(path: Paths, events: Iterable[str], *, timeout: int = 10) -> list[Part]:
    """Hooks in Claude Code's shape. The timeout is in the agent's own unit."""
    group = {"hooks": [{"type": "command", "command": "{hook}", "timeout": timeout}]}
    return [Item(Role.HOOKS, path, ("hooks", event), group) for event in events]


def plugin(path: Paths, source: str, *more: str) -> Part:
    """A file of `plugins/`. JavaScript gets `ask(event, fields)` in front, which speaks the dialect `PLUGIN`."""
    names = ["ask.js", source, *more] if source.endswith(".js") else [source]
    return File(Role.HOOKS, path, tuple(Path(__file__).with_name("plugins") / name for name in names))


def skill(path: Paths = "skills/peer/SKILL.md") -> Part:
    return File(Role.GUIDANCE, path, _SKILL)


def guidance_block(path: Paths) -> Part:
    return Block(Role.GUIDANCE, path, "{guidance}")


def slash_command(path: str, arguments: str = "$ARGUMENTS") -> Part:
    """`/recall`, as Markdown with front matter, or as TOML."""
    if path.endswith(".toml"):
        text = f'# {OWN_MARK}\ndescription = "{RECALL_SUMMARY}"\nprompt = "{RECALL_PROMPT}{arguments}"\n'
    else:
        text = f"---\n# {OWN_MARK}\ndescription: {RECALL_SUMMARY}\n---\n{RECALL_PROMPT}{arguments}\n"
    return File(Role.COMMAND, path, text)


def setting(path: Path, *keys: str) -> Any:
    """Return a value from an agent's configuration, or None if it has none that can be read."""
    try:
        return Document(path.suffix, path.read_text("utf-8-sig")).get(keys)
    except (OSError, UnicodeDecodeError, Unusable):
        return None


PROJECT_SKILL = skill(".agents/skills/peer/SKILL.md")
SHARED_SKILL = skill("~/.agents/skills/peer/SKILL.md")  # stays until the last agent that reads it is unwired
