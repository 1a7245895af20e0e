"""Splitting a shell script into commands and operators. This is the one home of tree-sitter.

The grammar finds the words reliably, but sometimes groups them wrongly: after `a | b | c`, it can join two lines into
one command. So its tree is read as a flat row of words and operators.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node

OMITTED = "…"
# On a broken script, the grammar can take quadratic time in two ways: by reading ahead again and again, and by trying
# each grouping of a long row of pipes or backticks. What lies beyond these limits is not read.
READ_SIZE = 128  # bytes
MAX_PASSES = 16
MAX_AMBIGUOUS = 256

_PLAIN = re.compile(r"[\w./~-]+(?: [\w./~:=@,+*%^ -]*)?")  # a command of words and spaces alone
_AMBIGUOUS = re.compile("[|`]")
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
_HEREDOC_OPERATOR = re.compile(r"(?<!<)<<-? *\Z")
_LINE_END = re.compile(r"(?<!\\)\n|\Z")
_OUTPUT_NOISE = re.compile(r"2>&1|[12&]?>>? ?/dev/null")

# These are the grammar's names for its nodes.
_GROUPS = frozenset(
    """program list pipeline command declaration_command unset_command variable_assignments negated_command subshell
    compound_statement redirected_statement file_redirect heredoc_redirect herestring_redirect if_statement elif_clause
    else_clause while_statement for_statement c_style_for_statement do_group case_statement case_item ERROR""".split()
)
_QUOTED = frozenset(["string", "raw_string", "ansi_c_string"])
_OPERATORS = frozenset("&& || | |& & ; ;; ;& ;;& ( )".split())
_REDIRECTIONS = frozenset("> >> >| >& &> &>> < <& << <<- <<< file_descriptor".split())
_UNCLOSED = frozenset(['"', "`", "$(", "${", "$((", "ERROR"])  # the grammar leaves these loose if nothing closes them

_HEADERS = frozenset(["for", "select", "case"])  # the words after these are values
_KEYWORDS = _HEADERS | frozenset("if then elif else fi while until do done esac { } !".split())


class Command(NamedTuple):
    """A simple command. An assignment, a test such as `[[ -f x ]]` and the header of a loop have no `words`."""

    text: str  # as typed, less the bodies of heredocs and the redirections that only merge or discard output
    outline: str  # the text with each long quotation omitted
    words: list[str]  # the program and its arguments, still quoted
    substitutions: list[str]  # the scripts in `$(...)` or backticks in its assignments
    redirected: bool  # whether its standard output goes to a file


class Function(NamedTuple):
    name: str
    body: str


# A string is an operator such as `&&` or `(`, or one of the keywords `!` and `done`.
Part = Command | Function | str


def split(script: str) -> list[Part]:
    """Return a script's parts in order. A broken script gives the parts that can be made out."""
    if words := _plain_words(script.removesuffix(" 2>&1")):
        text = " ".join(words)
        return [Command(text, text, words, [], False)]
    if len(script) > MAX_AMBIGUOUS and (excess := next(islice(_AMBIGUOUS.finditer(script), MAX_AMBIGUOUS, None), None)):
        script = script[: excess.start()]
    return _Splitter(script).split()


def _plain_words(text: str) -> list[str]:
    """Return a command's words if it has no syntax but spaces, and otherwise none. This saves reading its tree."""
    words = text.split() if _PLAIN.fullmatch(text) else []
    return [] if words and words[0] in _KEYWORDS else words


@cache
def _bash() -> "Language":
    import tree_sitter_bash
    from tree_sitter import Language

    return Language(tree_sitter_bash.language())


def _syntax_tree(script: str) -> "Node":
    from tree_sitter import Parser

    # The grammar crashes on high code points. With one byte to a character, its offsets also fit the script.
    source = (script if script.isascii() and "\0" not in script else _NOT_ASCII.sub("_", script)).encode()
    parser = Parser(_bash())  # threads cannot share one
    if len(source) <= READ_SIZE:
        return parser.parse(source).root_node
    reads_left = MAX_PASSES * len(source) // READ_SIZE

    def read(offset: int, _: object) -> bytes:
        nonlocal reads_left
        reads_left -= 1
        return source[offset : offset + READ_SIZE] if reads_left > 0 else b""

    return parser.parse(read).root_node


def _members(group: "Node", kind: str) -> list["Node"]:
    """Return the children of a group that may hold commands, or none if it is to be read as one word."""
    children = group.children
    if kind == "c_style_for_statement":
        return children[-1:]
    if kind == "compound_statement" and children and children[0].type == "((":
        return []
    if kind == "case_item":
        pattern_end = next((at for at, child in enumerate(children) if child.type == ")"), -1)
        return children[pattern_end + 1 :]
    return children


def _is_long(text: str) -> bool:
    """Tell whether quoted text is long enough to be a message or a program."""
    return text.count(" ") > 2 or "\n" in text


def _outermost(root: "Node", kinds: Collection[str]) -> Iterator["Node"]:
    """Yield the nodes of some kinds in order, but none that lies inside another."""
    stack = [root]
    while stack:
        node = stack.pop()
        if node.type in kinds:
            yield node
        else:
            stack += reversed(node.children)


class _Splitter:
    """Gathers the tokens of one script into commands."""

    def __init__(self, script: str) -> None:
        self.script = script
        self.parts: list[Part] = []
        self.position = 0  # the end of the last token
        self.heredocs = range(0)  # where the bodies of the latest line's heredocs lie
        self._start_command()

    def _start_command(self) -> None:
        self.texts: list[str] = []
        self.outlines: list[str] = []
        self.words: list[str] = []
        self.substitutions: list[str] = []
        self.redirected = False
        self.is_header = False
        self.redirection_start: int | None = None  # set until the redirection's target is read
        self.word_end: int | None = None  # the end of the command's last word

    def _end_command(self) -> None:
        if self.word_end is not None:
            words = [] if self.is_header else self.words
            text, outline = " ".join(self.texts), " ".join(self.outlines)
            self.parts.append(Command(text, outline, words, self.substitutions, self.redirected))
        if self.texts or self.redirected or self.redirection_start is not None:
            self._start_command()

    def split(self) -> list[Part]:
        stack = [_syntax_tree(self.script)]  # recursion would fail on deep nesting
        while stack:
            node = stack.pop()
            kind = node.type
            start, end = node.byte_range
            if kind == "command" and self._add_plain_command(start, end):
                continue
            if kind in _GROUPS and (members := _members(node, kind)):
                stack += reversed(members)
            elif start not in self.heredocs and (text := self.script[start:end].lstrip()):
                start = end - len(text)  # a word that begins with a backslash takes in the line break before it
                self._move_over(start, end)
                if kind in _UNCLOSED and text[0] in "\"'`$":
                    self.texts.append(text[0] + OMITTED)
                    self.outlines.append(OMITTED)
                    break
                self._add_token(node, kind, text, start)
        self._end_command()
        return self.parts

    def _move_over(self, start: int, end: int) -> None:
        """Move past a token, after reading what lies between it and the last one."""
        gap = self.script[self.position : start]
        self.position = end
        if gap == " - ":  # the grammar loses the dash of `python - <<EOF`
            self._add_plain_words(["-"], start - 1)
        elif "\n" in gap and "\n" in gap.replace("\\\n", ""):
            self._end_command()

    def _add_token(self, node: "Node", kind: str, text: str, start: int) -> None:
        if kind in _OPERATORS and not self._is_glob_bracket(kind, start):
            self._end_command()
            self.parts.append(kind)
        elif kind in _REDIRECTIONS:
            if self.redirection_start is None:
                self.redirection_start = start
        elif kind == "function_definition":
            self._define(node)
        elif self.redirection_start is not None:
            self._add_redirection(self.script[self.redirection_start : start], node, text.removesuffix(";"))
            if text.endswith(";"):  # the grammar takes the semicolon of `<<EOF;` for a part of the delimiter
                self._end_command()
        elif text in _KEYWORDS and self.texts in ([], ["time"]):
            self._add_keyword(text)
        elif text == "in" and self.texts[:1] == ["case"]:
            self._end_command()
        elif kind not in ("comment", "case_item", "heredoc_body", "heredoc_end"):
            self._add_word(node, kind, text, start)

    def _add_plain_command(self, start: int, end: int) -> bool:
        """Add all the words of a command at once, if they are plain. Return whether they were."""
        if self.texts or start in self.heredocs or not (words := _plain_words(self.script[start:end])):
            return False
        if words[0] == "time":  # a keyword may follow
            return False
        self._move_over(start, end)
        self._add_plain_words(words, end)
        return True

    def _add_plain_words(self, words: list[str], end: int) -> None:
        self.texts += words
        self.outlines += words
        self.words += words
        self.word_end = end

    def _is_glob_bracket(self, operator: str, start: int) -> bool:
        """Tell whether a bracket belongs to a word, as in zsh's `*.md(N)`, rather than to a subshell."""
        if start != self.word_end or not self.words:
            return False
        word = self.words[-1]
        return operator == "(" or (operator == ")" and word.count("(") > word.count(")"))

    def _define(self, function: "Node") -> None:
        self._end_command()
        name, body = function.child_by_field_name("name"), function.child_by_field_name("body")
        if name and body:
            self.parts.append(Function(self._source(name), self._source(body)))

    def _add_keyword(self, keyword: str) -> None:
        self._start_command()
        if keyword in _HEADERS:
            self.is_header = True
            self.texts.append(keyword)
        elif keyword in ("!", "done"):
            self.parts.append(keyword)

    def _add_word(self, node: "Node", kind: str, text: str, start: int) -> None:
        outline = text
        if kind == "variable_assignment" and ("$(" in text or "`" in text):
            self.substitutions += map(self._inner_script, _outermost(node, ["command_substitution"]))
        if _is_long(text):
            outline = self._without_quotations(node, start)
            if "<<" in text:
                text = self._without_heredocs(node, start)
        if start == self.word_end and self.words:  # the grammar breaks up a word that it does not understand
            self.texts[-1] += text
            self.outlines[-1] += outline
            self.words[-1] += text
        else:
            self.texts.append(text)
            self.outlines.append(outline)
            if self.words or kind not in ("variable_assignment", "test_command", "compound_statement"):
                self.words.append(text)
        self.word_end = self.position

    def _add_redirection(self, operator: str, target: "Node", text: str) -> None:
        self.redirection_start = None
        self.redirected |= operator.lstrip("1&").startswith(">") and not operator.endswith("&")
        if _HEREDOC_OPERATOR.search(operator):
            self._skip_heredoc(text, indented="-" in operator)
            text = outline = f"{text} {OMITTED}"
        elif _OUTPUT_NOISE.fullmatch(operator + text):
            return
        else:
            outline = self._without_quotations(target, target.start_byte)
        self.texts.append(operator + text)
        self.outlines.append(operator + outline)

    def _skip_heredoc(self, word: str, *, indented: bool) -> None:
        """Find a heredoc's body. The grammar ends it too soon, at any line that merely starts with the delimiter."""
        delimiter = word.strip("'\"\\")
        if self.position <= self.heredocs.start:  # a second heredoc on the line follows the first
            start, end = self.heredocs.start, self.heredocs.stop
        else:
            line_end = _LINE_END.search(self.script, self.position)
            start = end = line_end.start() if line_end else len(self.script)
        while end < len(self.script):
            line_start, end = end + 1, self.script.find("\n", end + 1)
            if end < 0:
                end = len(self.script)
            line = self.script[line_start:end].rstrip("\r")
            if (line.lstrip("\t") if indented else line) == delimiter:
                break
        self.heredocs = range(start, end)

    def _source(self, node: "Node") -> str:
        return self.script[node.start_byte : node.end_byte]

    def _inner_script(self, substitution: "Node") -> str:
        return self.script[substitution.children[0].end_byte : substitution.children[-1].start_byte]

    def _without_heredocs(self, word: "Node", start: int) -> str:
        """Return a word such as `"$(cat <<EOF ... EOF)"` with the bodies of its heredocs omitted."""
        kept = []
        for node in _outermost(word, ["heredoc_body", "heredoc_end"]):
            if node.type == "heredoc_body":
                kept.append(f"{self.script[start : node.start_byte].rstrip()} {OMITTED}")
            start = node.end_byte
        return "".join(kept) + self.script[start : word.end_byte]

    def _without_quotations(self, word: "Node", start: int) -> str:
        """Return a word with its long quotations omitted."""
        kept = []
        for node in _outermost(word, _QUOTED):
            if _is_long(self._source(node)):
                kept.append(self.script[start : node.start_byte] + OMITTED)
                start = node.end_byte
        return "".join(kept) + self.script[start : word.end_byte]
