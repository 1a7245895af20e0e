"""A command together with its result, and whether it worked."""

from enum import IntEnum

from crdt.sessions import Event
from index.extract import shell
from index.extract.errors import NOT_FOUND_KEY, SHORT_OUTPUT, errors_in, ran_nothing, reports_failure, reports_success

STILL_RUNNING = "Command running in background"
FILTERS = frozenset(["grep", "egrep", "rg", "awk", "sed", "jq", "wc"])  # these may have dropped a report of failure


class Outcome(IntEnum):
    FAILED = 0
    WORKED = 1
    UNKNOWN = 2  # refused, still running, or one of several in a script that failed


class Run:
    """One run of a script. `errors` holds the lines of its output that say what went wrong, by their keys."""

    __slots__ = "errors", "event", "outcome", "result", "script"

    def __init__(self, event: Event, result: Event | None) -> None:
        self.event = event
        self.result = result
        self.script = shell.parse(event.text)
        self.outcome, self.errors = _judge(self.script, result)

    @property
    def keys(self) -> set[str]:
        """The keys of the script's invocations."""
        return {invocation.key for invocation in self.script.invocations}

    @property
    def checks(self) -> bool:
        """Whether the script does no work but checks, such as tests and linters."""
        return all(invocation.check for invocation in self.script.invocations)

    @property
    def surely_passed(self) -> bool:
        """Whether it worked, and no pipe can have hidden both a failure's exit status and its report."""
        if self.outcome is not Outcome.WORKED or not self.result or ran_nothing(self.result.text):
            return False
        output = self.result.text
        if not self.script.masked or reports_success(output):
            return True
        is_cut_short = "head" in self.script.programs and output.count("\n") >= SHORT_OUTPUT
        return FILTERS.isdisjoint(self.script.programs) and not is_cut_short and not errors_in(output)

    @property
    def text(self) -> str:
        """The script's invocations as one command, or the whole script if it has none."""
        return " && ".join(invocation.text for invocation in self.script.invocations) or self.event.text


def _judge(script: shell.Script, result: Event | None) -> tuple[Outcome, dict[str, str]]:
    """Return a run's outcome and its errors. The output decides where the exit status is missing or misleading."""
    if result is None or result.text.startswith(STILL_RUNNING):
        return Outcome.UNKNOWN, {}
    if result.failed or result.exit:
        errors = errors_in(result.text, known_failed=bool(result.exit and script.invocations))
        if not script.invocations:  # what a search printed is not its own error
            errors = {key: line for key, line in errors.items() if key.startswith(NOT_FOUND_KEY)}
        if errors or (result.exit and not script.masked):
            return Outcome.FAILED, errors
        return Outcome.UNKNOWN, {}
    status_is_hidden = script.masked or result.exit is None
    if script.invocations and status_is_hidden and reports_failure(result.text):
        return Outcome.FAILED, errors_in(result.text)
    return Outcome.WORKED, {}
