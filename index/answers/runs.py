"""A command together with what came of it."""

from enum import IntEnum

from crdt.sessions import Event
from index.answers import shell
from index.answers.errors import errors_in, has_verdict

STILL_RUNNING = "Command running in background"


class Outcome(IntEnum):
    FAILED = 0
    WORKED = 1
    UNKNOWN = 2  # refused, still running, or one of several in a script that failed


class Run:
    __slots__ = "errors", "event", "outcome", "result", "script"

    def __init__(self, event: Event, result: Event | None) -> None:
        self.event, self.result, self.script = event, result, shell.parse(event.text)
        self.errors: dict[str, str] = {}
        if result is None or result.text.startswith(STILL_RUNNING):
            self.outcome = Outcome.UNKNOWN
        elif result.failed or result.exit:
            self.errors = errors_in(result.text, surely=bool(result.exit and self.script.invocations))
            if not self.script.invocations:  # what a search printed is not its own error
                self.errors = {key: line for key, line in self.errors.items() if key.startswith("command not found")}
            self.outcome = (
                Outcome.FAILED if self.errors or (result.exit and not self.script.masked) else Outcome.UNKNOWN
            )
        elif self.script.invocations and (self.script.masked or result.exit is None) and has_verdict(result.text):
            self.errors, self.outcome = errors_in(result.text), Outcome.FAILED
        else:
            self.outcome = Outcome.WORKED

    @property
    def keys(self) -> set[str]:
        return {invocation.key for invocation in self.script.invocations}

    @property
    def checks(self) -> bool:
        return all(invocation.check for invocation in self.script.invocations)

    @property
    def text(self) -> str:
        return " && ".join(invocation.text for invocation in self.script.invocations) or self.event.text
