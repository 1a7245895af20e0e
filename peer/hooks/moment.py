"""What an agent is doing when it calls a hook, in words that are the same for every agent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class When(StrEnum):
    START = "session start"
    PROMPT = "prompt"
    BEFORE_EDIT = "before an edit"
    BEFORE_COMMAND = "before a command"
    BEFORE_READ = "before a read"
    BEFORE_TOOL = "before a tool"  # any other
    AFTER_TOOL = "after a tool"  # unless it is known to have failed
    FAILURE = "after a failure"
    BEFORE_COMPACTION = "before compaction"
    AFTER_COMPACTION = "after compaction"
    STOP = "end of turn"
    END = "end of session"


BEFORE_TOOLS = When.BEFORE_EDIT, When.BEFORE_COMMAND, When.BEFORE_READ, When.BEFORE_TOOL
NOT_TYPED = "<task-notification>", "<system-reminder>", "<subagent_notification>"
SEARCHED_PROMPT = 1000  # characters


@dataclass(frozen=True)
class Tool:
    name: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    command: str = ""  # a shell's script
    reads: str = ""  # an absolute path
    edits: tuple[str, ...] = ()  # absolute paths
    output: str = ""
    exit: int | None = None  # Codex never says


@dataclass(frozen=True)
class Moment:
    """Its texts are as the agent sent them: not redacted."""

    when: When
    event: str  # the agent's own name for it
    session: str = ""
    subagent: str = ""  # set when a subagent of that session is at work
    cwd: str = ""
    transcript: str = ""
    source: str = ""  # why a session starts: startup, resume, clear or fork
    prompt: str = ""
    tool: Tool | None = None

    @property
    def typed(self) -> str:
        """The prompt, unless it is the agent's own notice."""
        return "" if self.prompt.startswith(NOT_TYPED) else self.prompt


@dataclass(frozen=True)
class Answer:
    event: str
    context: str = ""  # for the model
    receipt: str = ""  # for the person
    refusal: str = ""  # why the tool must not run
