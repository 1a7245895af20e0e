"""On request, sending an agent's large reads and noisy commands through the router."""

import re
import shlex
from contextlib import suppress
from pathlib import Path

from index.answers.shell import parse
from peer.capture.service import Capture
from peer.hooks.contributors import HookCall, Refusal, contributor
from peer.hooks.moment import Tool, When
from peer.router.settings import RouterSettings

LARGE = 20 << 10
OFF = "The user can turn this off with `peer config set router.redirect false`."
_RANGES = "offset", "limit", "view_range", "start_line", "end_line", "line_offset", "n_lines", "pages"
_RENDERED = ".pdf", ".ipynb"  # agents read these in their own way
_NOISY = re.compile(
    r"(?:(?:uv|poetry) run |npx |python3? )?(?:pytest|unittest|tox|jest|vitest run|rspec|tsc|mvn|gradlew?|make"
    r"|(?:go|cargo|dotnet) (?:test|build)|(?:npm|pnpm|yarn|bun|mise)(?: run)? (?:test|build)|(?:docker|kubectl) logs)\b"
)
_LONG_LOOK = re.compile(r"(?:^|[;&] *)(?:git (?:log|diff|show)|tree|ls -\w*R\w*|find)(?: |$)")
# Already short, going elsewhere, or never ending.
_SHAPED = re.compile(
    r"\| *\w|(?<![2>])>(?!&)|& *$|\$\(| -(?:n ?)?\d"
    r"| --(?:stat|shortstat|name-only|name-status|max-count|tail|watch|follow)"
    r"| -(?:maxdepth|name|f)\b|\bmake (?:run|serve|dev|watch)"
)
_ROUTED = re.compile(r"\bpeer\W{1,6}(?:run|read|grep|expand)\b")


def is_noisy(script: str) -> bool:
    if _SHAPED.search(script):
        return False
    families = (f"{one.family} {one.text}" for one in parse(script).invocations)
    return bool(_LONG_LOOK.search(script)) or any(_NOISY.match(one) or " -m pytest" in one for one in families)


def _is_large(tool: Tool) -> bool:
    if any(tool.arguments.get(name) for name in _RANGES) or tool.reads.endswith(_RENDERED):
        return False
    with suppress(OSError, ValueError):
        if (path := Path(tool.reads)).is_file() and path.stat().st_size > LARGE:
            with path.open("rb") as file:
                return b"\0" not in file.read(LARGE)
    return False


@contributor(When.BEFORE_READ, When.BEFORE_COMMAND)
async def redirect(call: HookCall) -> Refusal | None:
    if not (tool := call.moment.tool) or not call.machine.settings(RouterSettings).redirect:
        return None
    if call.machine.service(Capture).excludes(call.place):
        return None
    if tool.reads and _is_large(tool):
        instead = f"`peer read {shlex.quote(tool.reads)}` for its outline, or read a range of its lines"
        return Refusal(f"This file is over {LARGE >> 10} KB. Run {instead}. {OFF}")
    asked = tool.arguments.get("command") or tool.arguments.get("cmd")  # `tool.command` has lost its `peer run`
    if is_noisy(tool.command) and not _ROUTED.search(str(asked)) and not tool.arguments.get("run_in_background"):
        return Refusal(f"This may print a lot. For a digest, run `peer run -- {shlex.quote(tool.command)}`. {OFF}")
    return None
