"""The symbols of a file, and the lines that each covers. Found by layout, so it works in most languages."""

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
        # What has no keyword: a C function, a method, a shell function.
        rf"\s*(?:[\w:<>\[\],.?*&]+ ){{0,6}}[*&]?(?:\w+::)*{_NAME}\([^;\"'`]*\)(?:[\w :<>\[\],.|]*) ?\{{$",
        rf"(?:[\w:<>*&]+ ){{1,6}}[*&]?(?:\w+::)*{_NAME}\([^;\"'`=]*[),]$",
    )
]
_STATEMENT = re.compile(r"\s*(?:if|else|for|while|switch|catch|return|go|defer|await|new|with|try|select|case)\b")
_CLOSING = re.compile(r"\s*(?:[\])}]|end\b)")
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
        found = ((number, pattern.match(line)) for number, line in enumerate(lines, 1))
        return _sections([(number, 1, one[one.lastindex or 0]) for number, one in found if one], len(lines))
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
        if not fenced and (found := _HEADING.match(line[:MAX_LINE])):
            yield number, len(found[1]), found[2].strip()


def _sections(starts: list[tuple[int, int, str]], end: int) -> list[Symbol]:
    """Each runs up to the next of its level or above."""
    symbols, ends = [], [end] * 7
    for number, level, name in reversed(starts):
        symbols.append(Symbol(name, number, ends[level]))
        ends[level:] = [number - 1] * (7 - level)
    return symbols[::-1]


def _defined(line: str) -> str:
    if len(line) > MAX_LINE or _STATEMENT.match(line):
        return ""
    found = next(filter(None, (pattern.match(line) for pattern in _DEFINITIONS)), None)
    if not found or found["name"] in ("func", "function"):
        return ""
    return ".".join(filter(None, (found.groupdict().get("owner"), found["name"])))


def _definitions(lines: list[str]) -> list[Symbol]:
    """A definition lasts until a line that is indented no further, and takes that line if it only closes a block."""
    symbols: list[Symbol] = []
    unfinished: list[tuple[int, int]] = []  # indentations, and places in `symbols`
    filled, quoted = 0, False
    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            continue
        if not quoted:
            indent = len(line) - len(line.lstrip())
            goes_on = text == "{" or (text[0] in ")]}" and text[-1] in "({:")
            while unfinished and indent + goes_on <= unfinished[-1][0]:
                own, place = unfinished.pop()
                symbols[place] = symbols[place]._replace(
                    last=number if own == indent and _CLOSING.match(line) else filled
                )
            if name := _defined(line):
                owner = f"{symbols[unfinished[-1][1]].name}." if unfinished else ""
                unfinished.append((indent, len(symbols)))
                symbols.append(Symbol(owner + name, number, len(lines)))
        # Text between backticks may stand at any indentation.
        quoted ^= line.count("`") % 2 == 1 and (quoted or not re.search(r"""//|#|["']`|`["']|^\*""", text))
        filled = number
    return symbols
