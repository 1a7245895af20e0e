"""If `router.redirect` is on, refusing an agent's large reads and noisy commands in favour of digests."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from index.extract.shell import parse
from peer.agents.kit.hook_event import ToolCall, When
from peer.features.digests.settings import DigestSettings
from peer.memory.capture_settings import is_excluded
from peer.memory.contributors import HookCall, Refusal, contributor

LARGE = 20 << 10
HOW_TO_TURN_OFF = "The user can turn this off with `peer config set router.redirect false`."
_RANGE_ARGUMENTS = "offset", "limit", "view_range", "start_line", "end_line", "line_offset", "n_lines", "pages"
_RENDERED = ".pdf", ".ipynb"  # agents read these in their own way
_NOISY = re.compile(
    r"(?:(?:uv|poetry) run |npx |python3? )?(?:pytest|unittest|tox|jest|vitest run|rspec|tsc|mvn|gradlew?|make"
    r"|(?:go|cargo|dotnet) (?:test|build)|(?:npm|pnpm|yarn|bun|mise)(?: run)? (?:test|build)|(?:docker|kubectl) logs)\b"
)
_LONG_LISTING = re.compile(r"(?:^|[;&] *)(?:git (?:log|diff|show)|tree|ls -\w*R\w*|find)(?: |$)")
# The output is already short, or goes elsewhere, or the command never ends.
_NEEDS_NO_DIGEST = re.compile(
    r"\| *\w|(?<![2>])>(?!&)|& *$|\$\(| -(?:n ?)?\d"
    r"| --(?:stat|shortstat|name-only|name-status|max-count|tail|watch|follow)"
    r"| -(?:maxdepth|name|f)\b|\bmake (?:run|serve|dev|watch)"
)
_ALREADY_DIGESTED = re.compile(r"\bpeer\W{1,6}(?:run|read|grep|expand)\b")


def is_noisy(script: str) -> bool:
    if _NEEDS_NO_DIGEST.search(script):
        return False
    commands = (f"{invocation.family} {invocation.text}" for invocation in parse(script).invocations)
    return bool(_LONG_LISTING.search(script)) or any(
        _NOISY.match(command) or " -m pytest" in command for command in commands
    )


def _is_large(tool: ToolCall) -> bool:
    if any(tool.arguments.get(name) for name in _RANGE_ARGUMENTS) or tool.reads.endswith(_RENDERED):
        return False
    with suppress(OSError, ValueError):
        path = Path(tool.reads)
        if path.is_file() and path.stat().st_size > LARGE:
            with path.open("rb") as file:
                return b"\0" not in file.read(LARGE)
    return False


@contributor(When.BEFORE_READ, When.BEFORE_COMMAND)
async def redirect(call: HookCall) -> Refusal | None:
    tool = call.event.tool
    if not tool or not call.machine.settings(DigestSettings).redirect:
        return None
    if is_excluded(call.machine, call.place):
        return None
    if tool.reads and _is_large(tool):
        instead = f"`peer read {shlex.quote(tool.reads)}` for its outline, or read a range of its lines"
        return Refusal(f"This file is over {LARGE >> 10} KB. Run {instead}. {HOW_TO_TURN_OFF}")
    asked = tool.arguments.get("command") or tool.arguments.get("cmd")  # `tool.command` has lost its `peer run`
    if (
        is_noisy(tool.command)
        and not _ALREADY_DIGESTED.search(str(asked))
        and not tool.arguments.get("run_in_background")
    ):
        return Refusal(
            f"This may print a lot. For a digest, run `peer run -- {shlex.quote(tool.command)}`. {HOW_TO_TURN_OFF}"
        )
    return None
