"""A hook's event and Peer's reply to it, in a form that is the same for every agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class When(StrEnum):
    """The point in a session at which a hook runs."""

    START = "session start"
    PROMPT = "prompt"
    BEFORE_EDIT = "before an edit"
    BEFORE_COMMAND = "before a command"
    BEFORE_READ = "before a read"
    BEFORE_TOOL = "before a tool"  # any tool but an edit, a command or a read
    AFTER_TOOL = "after a tool"  # unless it is known to have failed
    FAILURE = "after a failure"
    BEFORE_COMPACTION = "before compaction"
    AFTER_COMPACTION = "after compaction"
    STOP = "end of turn"
    END = "end of session"


BEFORE_TOOLS = When.BEFORE_EDIT, When.BEFORE_COMMAND, When.BEFORE_READ, When.BEFORE_TOOL
NOT_TYPED = "<task-notification>", "<system-reminder>", "<subagent_notification>"
SEARCHED_PROMPT = 1000  # how many characters of a prompt are used as a query


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    command: str = ""  # the script, if the tool is a shell
    reads: str = ""  # an absolute path
    edits: tuple[str, ...] = ()  # absolute paths
    output: str = ""
    exit: int | None = None  # None if unknown, as it always is with Codex


@dataclass(frozen=True)
class HookEvent:
    """What an agent reports when it calls a hook. The texts are not redacted."""

    when: When
    name: str  # the agent's own name for it
    session: str = ""
    subagent: str = ""  # set when a subagent of that session is at work
    cwd: str = ""
    transcript: str = ""
    source: str = ""  # why a session starts: startup, resume, clear or fork
    prompt: str = ""
    tool: ToolCall | None = None

    @property
    def typed(self) -> str:
        """The prompt that the person typed. It is empty if the prompt is a notice from the agent."""
        return "" if self.prompt.startswith(NOT_TYPED) else self.prompt


@dataclass(frozen=True)
class HookReply:
    event: str
    context: str = ""  # for the model
    receipt: str = ""  # for the person
    refusal: str = ""  # why the tool must not run
