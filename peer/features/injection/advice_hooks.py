"""What earlier sessions learnt about the file, command or error in hand."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from index.answers import advice
from index.answers.advice import Advice
from index.core.scope import Scope
from index.extract import shell
from index.extract.errors import reports_failure
from peer.agents.kit.hook_event import When
from peer.features.injection.service import HookSettings
from peer.memory.contributors import HookCall, Piece, contributor, verdict_marks
from peer.memory.view import View

EDITED_FILES = 3
MAX_SCRIPT = 20_000
MAX_OUTPUT = 32_000


async def _advice_pieces(call: HookCall, reason: str, find: Callable[[View, Scope], Advice | None]) -> list[Piece]:
    """Return the advice that `find` gives, if any, as a piece."""

    def read(view: View, scope: Scope) -> list[Piece]:
        if not (found := find(view, scope)):
            return []
        label = ", ".join(verdict_marks(view, found.source))
        return [Piece(key=found.key, text=found.text, reason=reason, label=label, source=found.source)]

    return await call.read(read)


@contributor(When.BEFORE_EDIT)
async def earlier_decision(call: HookCall) -> list[Piece]:
    """Offer what was decided about a file when it was changed before."""
    if not call.event.tool:
        return []
    root = call.place.root
    any_reason = call.machine.settings(HookSettings).edit_reasons
    pieces = []
    for path in map(Path, call.event.tool.edits[:EDITED_FILES]):
        relative = path.relative_to(root) if path.is_relative_to(root) else path
        find = partial(advice.before_edit, path=str(relative), any_reason=any_reason)
        pieces += await _advice_pieces(call, "a reason was given when this file was last changed", find)
    return pieces


@contributor(When.BEFORE_COMMAND)
async def working_invocation(call: HookCall) -> list[Piece]:
    """Offer what worked in place of a command that failed before."""
    script = call.event.tool.command[:MAX_SCRIPT] if call.event.tool else ""
    find = partial(advice.before_command, script=script, search_path=call.environment.get("PATH"))
    return await _advice_pieces(call, "this command failed before", find)


@contributor(When.FAILURE, When.AFTER_TOOL)
async def earlier_fix(call: HookCall) -> list[Piece]:
    """Offer what cleared the same error before.

    Codex gives no exit status, and a pipe hides one, so an output that plainly reports a failure counts too.
    """
    if not (tool := call.event.tool) or not tool.command:
        return []
    output = tool.output
    if len(output) > 2 * MAX_OUTPUT:
        output = f"{output[:MAX_OUTPUT]}\n{output[-MAX_OUTPUT:]}"
    if call.event.when is When.AFTER_TOOL and not (reports_failure(output) and shell.parse(tool.command).invocations):
        return []
    find = partial(advice.after_failure, output=output, script=tool.command[:MAX_SCRIPT])
    return await _advice_pieces(call, "the same error was cleared before", find)


@contributor(When.PROMPT)
async def pasted_error(call: HookCall) -> list[Piece]:
    """Offer what cleared an error that the prompt quotes."""
    prompt = call.event.typed[:MAX_OUTPUT]
    if not reports_failure(prompt):
        return []
    find = partial(advice.after_failure, output=prompt)
    return await _advice_pieces(call, "the error in the prompt was cleared before", find)
