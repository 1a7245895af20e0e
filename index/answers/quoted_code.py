"""Which of the code that a session wrote a passage quotes, and whether another text still holds that code."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crdt.sessions import CUT, Event

MIN_LINE = 6  # characters without blanks; a shorter line stands in any file
MAX_LINE = 300
# Formatters add, remove and exchange these.
LAYOUT = " \t\r\n,;'\""
WITHOUT_LAYOUT = str.maketrans("", "", LAYOUT)
WITHOUT_BLANKS = str.maketrans("", "", LAYOUT.replace("\n", ""))  # lines stay apart
TOKEN = re.compile(rf"\w+|[^\w{LAYOUT}]")
# Capture and forgetting put these in place of what the file really holds.
ALTERED = re.compile(r"\[REDACTED|\*{4}")
STATEMENT = re.compile(r"\w.*[ (=].*\w|\w\(")  # unlike a lone word, path or bracket
WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]{3,}")
COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z0-9]")
IN_BACKTICKS = re.compile(r"`(\w{4,})(?:\(\))?`")
DECLARED = re.compile(
    r"\b(?:class|const|def|define|enum|fn|fun|func|function|interface|let|module|struct|trait|type|val|var)"
    r" +(?:\([^()\n]*\) *)?(\w+)"  # Go names a method's receiver first
    r"|^(\w+) *(?::[^=\n]+)?=(?!=)"
    r"|^[ \t]*(?:[\w<>\[\]*&:?]+ +)+\*?(\w+)\([^()\n]*\)[\w ]*\s*\{",  # a function in C, Java and the like
    re.MULTILINE,
)


def declared_in(code: str) -> set[str]:
    """Return the names that some code declares, as far as the common languages' keywords tell."""
    return {"".join(groups) for groups in DECLARED.findall(code)}


class Quote(NamedTuple):
    """A line of a file, or a name in it."""

    path: str
    code: str
    is_name: bool = False

    def is_in(self, text: str) -> bool:
        """Say whether a text holds this code, however it is laid out."""
        if not self.is_name and f"{self.code}\n" in text:
            return True
        tokens = TOKEN.findall(self.code)
        if not all(token in text for token in tokens):
            return False
        pattern = f"[{LAYOUT}]*".join(map(re.escape, tokens))
        for match in re.finditer(pattern, text):
            before, after = text[max(match.start() - 1, 0) : match.start() + 1], text[match.end() - 1 : match.end() + 1]
            if not any(len(edge) == 2 and edge.replace("_", "a").isalnum() for edge in (before, after)):
                return True
        return False

    def is_removed_by(self, edit: Event) -> bool:
        """Say whether an edit took this code out. A name may have other uses, so it goes only with its declaration."""
        if not edit.old or not self.is_in(edit.old) or self.is_in(edit.text):
            return False
        return not self.is_name or self.code in declared_in(edit.old)


class Shown:
    """The text of a hit."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._compact = text.translate(WITHOUT_LAYOUT)
        self._names = {word for word in WORD.findall(text) if COMPOUND.search(word)} | set(IN_BACKTICKS.findall(text))

    @property
    def may_quote(self) -> bool:
        """Whether there is any sign of code in it."""
        return bool(self._names) or any(sign in self._text for sign in "`={")

    def lines_of(self, edit: Event) -> Iterator[Quote]:
        """Yield the lines that an edit wrote and that are shown whole."""
        head, cut, tail = edit.text.partition(CUT)
        text = "\n".join([head.rpartition("\n")[0], tail.partition("\n")[2]]) if cut else head  # a cut leaves halves
        for line, compact in zip(text.split("\n"), text.translate(WITHOUT_BLANKS).split("\n"), strict=True):
            if len(compact) < MIN_LINE or compact not in self._compact or len(line) > MAX_LINE:
                continue
            if STATEMENT.search(line) and not compact.isalpha() and not ALTERED.search(line):
                yield Quote(edit.path or "", line.strip())

    def names_of(self, edit: Event) -> Iterator[Quote]:
        """Yield the shown names that an edit declared, or that it wrote into the file that is named beside them."""
        names = sorted(name for name in self._names if name in edit.text)
        if not names:
            return
        path = edit.path or ""
        lines = edit.text.splitlines()
        using = [line[:MAX_LINE] for name in names for line in lines if name in line]
        declared = declared_in("\n".join(using))
        beside_file = "\n".join(line for line in self._text.splitlines() if path.rpartition("/")[2] in line)
        for name in names:
            quote = Quote(path, name, is_name=True)
            is_beside = COMPOUND.search(name) and name not in path and quote.is_in(beside_file)
            if name in declared or (is_beside and quote.is_in(edit.text)):
                yield quote
