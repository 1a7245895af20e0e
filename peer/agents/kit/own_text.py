"""Recognising what Peer itself put into a transcript. Stored again, memory would feed on itself."""

import re
import shlex
from contextlib import suppress

_LESS, _MORE = r"(?:<|&lt;|\\+u003c|\\+x3c)", r"(?:>|&gt;|\\+u003e|\\+x3e)"
_FRAME = re.compile(rf"{_LESS}(\\{{0,8}}/)?peer-memory(?:{_MORE}|(?= )( \w+=)?)".replace(r"\\+", r"\\{1,8}"), re.I)
_TOOL = re.compile(r"(?:mcp(?:__?|[-:./]))?peer(?:__?|[-:./])\w", re.I)
_INVOCATION = re.compile(
    r"""(?:^|[;&|(`{]|\b(?:do|then|else|sudo|env|exec|command|time|xargs|run|uvx|timeout[ ]\S+)[ ]|[ ]-l?c[ ]["'])
        [ \t]{0,80}(?:\w{1,80}=\S{0,400}[ ]){0,8}["']?(?:[\w.~${}/-]{0,400}/)?peer["']?[ ]+
        (?![=:<>+*|&(-][^-h]|(?:start|stop|serve|status|index|rebuild|sync|pair|install|uninstall|doctor|update|sources
          |read|grep|expand)\b)
        (?P<arguments>(?>(?:[^"';&|\n)`\\]++|\\.|"(?>(?:[^"\\]++|\\.)*)"|'[^']*+')*))""",
    re.X | re.M | re.S,
)
_ROUTED = re.compile(
    r"""(?P<before>(?:^|[;&|({\n]|\b(?:do|then|else|time|env)[ ])[ \t]{0,80}(?:\w{1,80}=\S{0,400}[ ]){0,8})
        (?:[\w.~${}/-]{0,400}/)?peer[ ]+run[ ]+(?:--(?:timeout|depth)[ =]\S+[ ]+|--json[ ]+)*(?:--[ ]+|(?!-))
        (?:(?P<script>(?>(?:"(?>(?:[^"\\]++|\\.)*)"|'[^']*+'|\\')+))(?=[ ]*(?:$|[;&|)\n]|\d?>)))?""",
    re.X | re.S,
)


def without_frames(text: str) -> str:
    """Remove each `<peer-memory>` block, plain or escaped. One with attributes and no end was cut short."""
    if "peer-memory" not in text:
        return text
    kept, done, opening = [], 0, None
    for tag in _FRAME.finditer(text):
        if not tag[1]:
            opening = opening if opening and opening[2] else tag
        elif opening:
            kept.append(text[done : opening.start()])
            done, opening = tag.end(), None
    return "".join([*kept, text[done : opening.start() if opening and opening[2] else None]])


def is_own_tool(name: str) -> bool:
    """Whether this is a tool of the MCP server `peer`, however the agent joins the two names."""
    return bool(_TOOL.match(name))


def without_router(script: str) -> str:
    """Return a script with each `peer run -- COMMAND` as the command itself."""
    return _ROUTED.sub(_unquoted, script) if "peer" in script else script


def _unquoted(found: re.Match[str]) -> str:
    with suppress(ValueError):
        return found["before"] + "".join(shlex.split(found["script"] or ""))
    return found["before"] + found["script"]


def is_own_result(text: str) -> bool:
    """For agents that call an MCP tool by its bare name, where only the answer tells whose it is."""
    return bool(_FRAME.search(text, 0, 64))


def without_own_arguments(script: str) -> tuple[str, bool]:
    """Return a script without what it asks or tells Peer, and whether it may print something remembered."""
    if "peer" not in script:
        return script, False
    shortened, count = _INVOCATION.subn(_shortened, without_router(script))
    return shortened, count > 0


def _shortened(found: re.Match[str]) -> str:
    arguments = found["arguments"]
    return f"{found[0].removesuffix(arguments)}…{' ' * arguments.endswith(' ')}"
