"""The symbols of a file, and the lines that each covers. They are found by layout, which suits most languages."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple

MAX_LINE = 300
MAX_PARSED = 2 << 20  # characters of Python; a syntax tree takes a hundred times its source
PROSE = frozenset("md markdown mdx".split())
CODE = frozenset(
    """py pyi go rs js jsx mjs cjs ts tsx mts vue svelte java kt kts scala cs swift c h cc cpp cxx hpp m mm rb php lua
    sh bash zsh ex exs dart zig proto graphql pl""".split()
)

_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static|final|abstract|sealed"
    r"|open|data|async|unsafe|override|local|partial|suspend|const(?= fn)|extern(?: \"C\")?) )*"
)
_NAME = r"(?P<name>[^\W\d][\w$]*)"
_DEFINITIONS = [
    re.compile(pattern)
    for pattern in (
        rf"func \((?:\w+ )?\*?(?P<owner>\w+)[^)]*\) {_NAME}",
        rf"\s*{_MODIFIERS}(?:defp?|defmodule|func|function\*?|fn|fun|sub|class|struct|enum|interface|trait|module|object"
        rf"|protocol|record|message|service|impl(?:<[^>]*>)?(?: [\w:<>]+ for)?) (?:\w+[.:])*{_NAME}(?![\w *]*;)",
        rf"{_MODIFIERS}(?:type|const|let|var) {_NAME}",
        # Definitions without a keyword: a C function, a method, a shell function.
        rf"\s*(?:[\w:<>\[\],.?*&]+ ){{0,6}}[*&]?(?:\w+::)*{_NAME}\([^;\"'`]*\)(?:[\w :<>\[\],.|]*) ?\{{$",
        rf"(?:[\w:<>*&]+ ){{1,6}}[*&]?(?:\w+::)*{_NAME}\([^;\"'`=]*[),]$",
    )
]
_STATEMENT = re.compile(r"\s*(?:if|else|for|while|switch|catch|return|go|defer|await|new|with|try|select|case)\b")
_CLOSING = re.compile(r"\s*(?:[\])}]|end\b)")
_COMMENT_OR_QUOTED_BACKTICK = re.compile(r"""//|#|["']`|`["']|^\*""")
_HEADING = re.compile(r"(#{1,6}) +(.+)")
_TABLE = re.compile(r"\[+([^\]]+)\]")
_KEY = re.compile(r"""(?: {0,2}"([^"]+)"|([\w.-]+)):""")


class Symbol(NamedTuple):
    name: str
    first: int  # lines count from 1
    last: int


def symbols_in(lines: list[str], path: str) -> list[Symbol]:
    suffix = path.rpartition(".")[2].lower()
    if suffix in PROSE:
        return _sections(list(_headings(lines)), len(lines))
    if suffix in ("toml", "ini", "cfg", "yaml", "yml", "json"):
        pattern = _TABLE if suffix in ("toml", "ini", "cfg") else _KEY
        matches = ((number, pattern.match(line)) for number, line in enumerate(lines, 1))
        starts = [(number, 1, match[match.lastindex or 0]) for number, match in matches if match]
        return _sections(starts, len(lines))
    if suffix in ("py", "pyi") and len(source := "\n".join(lines)) < MAX_PARSED:
        try:
            with warnings.catch_warnings(action="ignore"):  # they would quote the file in the diagnostics
                return list(_python(ast.parse(source).body))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            pass  # a file in the middle of an edit still has a layout
    return _definitions(lines) if suffix in CODE or (lines and lines[0].startswith("#!")) else []


def _python(body: list[ast.stmt], owner: str = "") -> Iterator[Symbol]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            first = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            yield Symbol(owner + node.name, first, node.end_lineno or first)
            if isinstance(node, ast.ClassDef):
                yield from _python(node.body, f"{owner}{node.name}.")


def _headings(lines: list[str]) -> Iterator[tuple[int, int, str]]:
    fenced = False
    for number, line in enumerate(lines, 1):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        if not fenced and (heading := _HEADING.match(line[:MAX_LINE])):
            yield number, len(heading[1]), heading[2].strip()


def _sections(starts: list[tuple[int, int, str]], end: int) -> list[Symbol]:
    """Return a symbol for each (line, level, name). A section runs up to the next one of its level or above."""
    symbols = []
    ends = [end] * 7  # by level
    for number, level, name in reversed(starts):
        symbols.append(Symbol(name, number, ends[level]))
        ends[level:] = [number - 1] * (7 - level)
    return symbols[::-1]


def _defined_name(line: str) -> str:
    if len(line) > MAX_LINE or _STATEMENT.match(line):
        return ""
    match = next(filter(None, (pattern.match(line) for pattern in _DEFINITIONS)), None)
    if not match or match["name"] in ("func", "function"):
        return ""
    return ".".join(filter(None, (match.groupdict().get("owner"), match["name"])))


def _definitions(lines: list[str]) -> list[Symbol]:
    """Return the definitions in source code of any language.

    A definition lasts until a line that is indented no further, and includes that line if it only closes a block.
    """
    symbols: list[Symbol] = []
    unfinished: list[tuple[int, int]] = []  # indentations, and positions in `symbols`
    last_with_text = 0
    in_backticks = False
    for number, line in enumerate(lines, 1):
        text = line.strip()
        if not text:
            continue
        if not in_backticks:
            indent = len(line) - len(line.lstrip())
            continues = text == "{" or (text[0] in ")]}" and text[-1] in "({:")
            depth = indent + 1 if continues else indent
            while unfinished and depth <= unfinished[-1][0]:
                own_indent, position = unfinished.pop()
                symbols[position] = symbols[position]._replace(
                    last=number if own_indent == indent and _CLOSING.match(line) else last_with_text
                )
            if name := _defined_name(line):
                owner = f"{symbols[unfinished[-1][1]].name}." if unfinished else ""
                unfinished.append((indent, len(symbols)))
                symbols.append(Symbol(owner + name, number, len(lines)))
        # Text between backticks may stand at any indentation.
        if line.count("`") % 2 == 1 and (in_backticks or not _COMMENT_OR_QUOTED_BACKTICK.search(text)):
            in_backticks = not in_backticks
        last_with_text = number
    return symbols
