"""Recognises the text that Peer itself put into a transcript, so that recalled memory is not stored again."""

import re
import shlex
from contextlib import suppress

_LESS = r"(?:<|&lt;|\\+u003c|\\+x3c)"
_MORE = r"(?:>|&gt;|\\+u003e|\\+x3e)"
# A `peer-memory` tag. Group 1 is set in a closing tag, and group 2 in one with attributes.
_FRAME = re.compile(rf"{_LESS}(\\{{0,8}}/)?peer-memory(?:{_MORE}|(?= )( \w+=)?)".replace(r"\\+", r"\\{1,8}"), re.I)
_TOOL = re.compile(r"(?:mcp(?:__?|[-:./]))?peer(?:__?|[-:./])\w", re.I)
# A `peer` command that may print memory, with its arguments.
_INVOCATION = re.compile(
    r"""(?:^|[;&|(`{]|\b(?:do|then|else|sudo|env|exec|command|time|xargs|run|uvx|timeout[ ]\S+)[ ]|[ ]-l?c[ ]["'])
        [ \t]{0,80}(?:\w{1,80}=\S{0,400}[ ]){0,8}["']?(?:[\w.~${}/-]{0,400}/)?peer["']?[ ]+
        (?![=:<>+*|&(-][^-h]|(?:start|stop|serve|status|index|rebuild|sync|pair|install|uninstall|doctor|update|sources
          |read|grep|expand)\b)
        (?P<arguments>(?>(?:[^"';&|\n)`\\]++|\\.|"(?>(?:[^"\\]++|\\.)*)"|'[^']*+')*))""",
    re.X | re.M | re.S,
)
# The `peer run --` in front of another command.
_PEER_RUN = re.compile(
    r"""(?P<before>(?:^|[;&|({\n]|\b(?:do|then|else|time|env)[ ])[ \t]{0,80}(?:\w{1,80}=\S{0,400}[ ]){0,8})
        (?:[\w.~${}/-]{0,400}/)?peer[ ]+run[ ]+(?:--(?:timeout|depth)[ =]\S+[ ]+|--json[ ]+)*(?:--[ ]+|(?!-))
        (?:(?P<script>(?>(?:"(?>(?:[^"\\]++|\\.)*)"|'[^']*+'|\\')+))(?=[ ]*(?:$|[;&|)\n]|\d?>)))?""",
    re.X | re.S,
)
# What follows a `peer` command whose output is cut short, or is reshaped by another program.
_CUT_SHORT = re.compile(r"(?:&\d)?(?:[ ]*\|[ ]*(?:head|tail|cat)\b[^;&|\n]*)*")
_PIPED = re.compile(r"[ ]*\|(?!\|)")
_DISCARDED = re.compile(r"(?<![2-9])>")
_SILENT = re.compile(
    r"(?:(?:cd|export|set|source|sleep|true|exit|for|do|done|then|else|fi)\b.*|\w+=\S*|\W*|uvx?\b ?\w*)"
)
# The commands that print recalled memory in a form that `_OUTPUT` does not know, unless they are given `--json`.
_FREE_FORM = re.compile(
    r"""(?:api|asset|audit|blame|checkpoint|export|files|fix|friction|handoff|inbox|insights|intentions|line|load|log
        |resume|share|today|view|wip|notes[ ]history|tasks(?![ ](?:add|claim|done)))\b""",
    re.X,
)
_ID = r"[0-9a-f]{12}(?::[0-9a-f]+)?"
_INDENTED = r"(?:[ ]{2}.*\n|\n)*"
# What the other commands print.
_OUTPUT = re.compile(
    rf"""^(?:{_ID}[ ]{{2}}.*\n(?:(?:.+\n){{0,3}}\n(?=(?:You|Agent|Summary)\b))?{_INDENTED}  # a hit, a note or a session
            (?:(?:(?:You|Agent|Summary)(?:[ ]{{2}}.*)?|\[Some[ ]turns[ ].*)\n{_INDENTED})*
        |\#[ ].*\n\n(?=\#\#[ ](?:.*\n){{1,4}}?.*\b{_ID}\b)(?:(?:\#\#[ ].*|-[ ].*|.*[ ]·[ ].*|[ ]{{2}}.*|)\n)+  # `ctx`
        |\$[ ].*\n[ ]{{2}}.*[ ]·[ ].*{_ID}\n  # `how`
        |\S+[ ]{{2}}.*[ ]{{2}}[0-9a-f]{{8}}-[0-9a-f]{{4}}[ ]{{2}}.*\n  # `who`
        |\{{"version":1,.*\n
        |(?:.*[ ]Read[ ]one[ ]with[ ]`peer[ ]show|Nothing[ ]matches[ ]|Kept[ ]as[ ]note[ ]{_ID}).*\n)""",
    re.X | re.M,
)


def without_frames(text: str) -> str:
    """Remove each `<peer-memory>` block, plain or escaped.

    A block whose tag has attributes but is never closed was truncated, so the rest of the text is removed too.
    """
    if "peer-memory" not in text:
        return text
    kept = []
    position = 0
    opening = None
    for tag in _FRAME.finditer(text):
        if not tag[1]:
            if not (opening and opening[2]):
                opening = tag
        elif opening:
            kept.append(text[position : opening.start()])
            position = tag.end()
            opening = None
    end = opening.start() if opening and opening[2] else len(text)
    return "".join([*kept, text[position:end]])


def is_own_tool(name: str) -> bool:
    """Return whether this is a tool of the MCP server `peer`, however the agent joins the two names."""
    return bool(_TOOL.match(name))


def without_peer_run(script: str) -> str:
    """Replace each `peer run -- COMMAND` in a script with the command itself."""
    return _PEER_RUN.sub(_wrapped_command, script) if "peer" in script else script


def _wrapped_command(match: re.Match[str]) -> str:
    with suppress(ValueError):
        return match["before"] + "".join(shlex.split(match["script"] or ""))
    return match["before"] + match["script"]


def is_own_result(text: str) -> bool:
    """Return whether a tool's result came from Peer. Some agents do not record which server a tool belongs to."""
    return bool(_FRAME.search(text, 0, 64))


def without_own_arguments(script: str) -> tuple[str, bool]:
    """Return a script with the arguments of `peer` commands elided, and whether it may print recalled memory."""
    if "peer" not in script:
        return script, False
    shortened, count = _INVOCATION.subn(_elide_arguments, without_peer_run(script))
    return shortened, count > 0


def has_other_output(script: str) -> bool:
    """Say whether a script that calls `peer` runs other commands too, whose output can be told from Peer's."""
    script = without_peer_run(script)
    others = []
    position = 0
    for invocation in _INVOCATION.finditer(script):
        arguments = invocation["arguments"]
        others.append(script[position : invocation.start()])
        cut = _CUT_SHORT.match(script, invocation.end())
        position = cut.end() if cut else invocation.end()
        is_free_form = _FREE_FORM.match(arguments) and "--json" not in arguments
        is_printed = not _DISCARDED.search(re.sub(r"\"[^\"]*\"|'[^']*'", "", arguments))
        if is_printed and (is_free_form or _PIPED.match(script, position)):
            return False
    commands = re.split(r"[;&|\n]", "\n".join([*others, script[position:]]))
    return not all(_SILENT.fullmatch(command.strip()) for command in commands)


def without_own_output(text: str) -> str:
    """Remove what `peer` commands printed from the output of a script."""
    return _OUTPUT.sub("", text if text.endswith("\n") else f"{text}\n").rstrip("\n")


def _elide_arguments(match: re.Match[str]) -> str:
    arguments = match["arguments"]
    ellipsis = "… " if arguments.endswith(" ") else "…"
    return match[0].removesuffix(arguments) + ellipsis
