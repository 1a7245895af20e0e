"""Finding the commands that do a script's work, and what else the script tells. Nothing here runs anything."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from index.extract.shell_syntax import Command, Function, split
from index.extract.shell_wrappers import SHELLS, WRAPPERS, inline_script, program_name, unquoted, unwrapped

MAX_SCRIPT = 4000  # characters
MAX_INVOCATIONS = 6
MAX_KEY = 120
MAX_NESTING = 3  # of substitutions, function calls and `bash -c`
MAX_CACHED = 200  # characters; longer scripts are seldom run twice

VIEWERS = frozenset(["cat", "head", "tail", "nl", "less", "bat", "sed"])
# These programs only look around or glue a script together. They neither fix anything nor show how a thing is run.
IDLE = VIEWERS | frozenset(
    """ls ll tree pwd cd pushd popd echo printf grep egrep rg ag find fd wc sort uniq cut tr tee awk jq xxd od diff
    stat file which type command true false sleep test [ [[ date du df ps env printenv set exit read basename dirname
    realpath rev comm column seq mktemp uuidgen local return break continue shift : peer""".split()
)
IDLE_GIT = frozenset(
    """status diff log show blame grep branch ls-files ls-tree rev-parse rev-list cat-file reflog merge-base describe
    show-ref for-each-ref diff-tree shortlog ls-remote check-ignore name-rev count-objects""".split()
)
_GIT_LISTING = re.compile(
    r"remote(?: (?:-v|--verbose|show|get-url)\b.*)?|tag(?: (?:-l|-n|--list|--sort|--contains|--points-at).*)?"
    r"|(?:stash|worktree) (?:list|show)\b.*|config (?:--\w+ )?(?:-l|--list|--get\S*)(?: .*)?"
)

_MASKING = frozenset(["|", "|&", "||", "&", "done"])  # after one of these, the exit status is another command's
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
# This is one command that only looks, in a form too simple to hide another.
_LOOK = (
    r"(?:(?:ls|rg|grep|find|pwd|cd|echo|wc|sort|git (?:-C [\w./~-]+ )?(?:status|diff|log|show|branch))"
    r"""(?: (?>(?:[^&|;\n()`"'\\#<]++|(?<=2>)&1|"(?>(?:[^"`(\\]|\\[^\n])*)"|'[^']*+')*))?|(?:head|tail) -\d+ ?)"""
)
_LOOKING = re.compile(rf"{_LOOK}(?>(?:(?:\||&&) {_LOOK})*)")
_CHECK = re.compile(
    r"test|lint|build|check(?!out)|vet|fmt|format|\b(?:jest|mocha|r?spec|phpunit|tox|nox|bats|verify|compile|tsc|mypy|pyright"
    r"|ruff|flake8|black|clippy|rubocop|biome|prettier|phpstan|analyze)\b"
)
_PYTHONS = frozenset(["python", "python3", "py"])  # with -m, the next word is the real program
_INSTALLING = re.compile(r" (?:install|i|add|uninstall|remove) ")  # the next word names a package
_IN_PLACE = re.compile(r"-[Enrsuz]*[iI]|--in-place")
_PATH = re.compile(r"[\w./@+-]*\w\.[A-Za-z]\w*")


class Invocation(NamedTuple):
    """A command that does work, as opposed to one that only looks around."""

    text: str  # as typed, without the pipes and redirections that only shape its output
    key: str  # what stays the same from one run to the next: messages and inline programs are left out
    words: Sequence[str]  # the real program, behind any wrapper, and its arguments

    @property
    def family(self) -> str:
        """The program and its subcommands, such as `npm run build`."""
        return " ".join(_family(self.words))

    @property
    def arguments(self) -> Sequence[str]:
        """The words after its family."""
        return self.words[len(_family(self.words)) :]

    @property
    def check(self) -> str:
        """The kind of check that this is, such as `test` or `lint`, or "" if it is none."""
        match = None if _INSTALLING.search(self.family) else _CHECK.search(self.family)
        return match[0] if match else ""


class Script(NamedTuple):
    invocations: Sequence[Invocation]
    programs: Sequence[str]  # idle ones too
    viewed: Sequence[str]  # the files that it prints
    masked: bool  # whether its exit status is not that of its work, as in `make | tail`
    folder: str  # where its first invocation runs; with none, where it prints files or ends


def parse(script: str) -> Script:
    """Return what the first `MAX_SCRIPT` characters of a script do. Any text is accepted."""
    return _parse_cached(script) if len(script) <= MAX_CACHED else _parse(script[:MAX_SCRIPT])


def only_looks(script: str) -> bool:
    """Recognise, without parsing, the commonest scripts that have no invocation and print no file."""
    return len(script) <= MAX_SCRIPT and _LOOKING.fullmatch(script) is not None


def family_of(command: str) -> str:
    """Return the program and the subcommands of a script's first command, such as `npm run build`."""
    for part in split(command[:MAX_SCRIPT]):
        if isinstance(part, Command) and part.words:
            return " ".join(_family(unwrapped(part.words)))
    return ""


def _parse(script: str) -> Script:
    reader = _ScriptReader()
    reader.read(script, 0)
    folder = reader.work_folder if reader.invocations else (reader.viewed_folder or reader.folders[-1])
    return Script(reader.invocations[:MAX_INVOCATIONS], reader.programs, reader.viewed, reader.masked, folder)


_parse_cached = lru_cache(maxsize=1024)(_parse)


def _family(words: Sequence[str]) -> list[str]:
    if len(words) > 2 and words[1] == "-m" and program_name(words[0]) in _PYTHONS:
        return [program_name(words[0]), *words[1:3]]
    return [program_name(words[0]), *takewhile(_SUBCOMMAND.fullmatch, words[1:3])]


def _key(command: Command) -> str:
    return " ".join(command.outline[: 2 * MAX_KEY].split())[:MAX_KEY]


def _is_idle(program: str, words: list[str]) -> bool:
    if words[-1] in ("--help", "--version"):
        return True
    if program == "git":
        return len(words) < 2 or words[1] in IDLE_GIT or _GIT_LISTING.fullmatch(" ".join(words[1:])) is not None
    if program == "sed":
        return not any(map(_IN_PLACE.match, words))
    return program in IDLE or program in WRAPPERS  # a wrapper that is left here runs nothing


class _ScriptReader:
    """Follows one script's commands in the order in which they run."""

    def __init__(self) -> None:
        self.invocations: list[Invocation] = []
        self.programs: list[str] = []
        self.viewed: list[str] = []
        self.masked = False
        self.folders = [""]  # the current folder of the script and of each open subshell
        self.previous_folder = ""
        self.work_folder = ""
        self.viewed_folder = ""
        self.functions: dict[str, str] = {}
        self.chained = False  # whether `&&` leads to the next command
        self.negated = False

    def read(self, script: str, nesting: int) -> None:
        for part in split(script):
            if isinstance(part, Command):
                self._read_command(part, nesting)
            elif isinstance(part, Function):
                self.functions[part.name] = part.body
            elif part == "&&":
                self.chained = True
            elif part == "!":
                self.negated = True
            elif part == "(":
                self.folders.append(self.folders[-1])
            elif part == ")" and len(self.folders) > 1:
                self.folders.pop()
            elif part in _MASKING and self.invocations:
                self.masked = True

    def _read_command(self, command: Command, nesting: int) -> None:
        words = unwrapped(command.words) if command.words else []
        program = program_name(words[0]) if words else ""
        may_nest = nesting < MAX_NESTING
        if may_nest and words and words[0] in self.functions:
            body = self.functions[words[0]]
            self.functions[words[0]] = ""  # a second call tells nothing new
            self.read(body, nesting + 1)
        elif may_nest and program in SHELLS and (script := inline_script(words)) is not None:
            self._read_inline_script(command, words, script, nesting)
        elif words and not _is_idle(program, words):
            self._start(words[0])
            self._add(Invocation(command.text, _key(command), words))
        else:
            if may_nest and command.substitutions:
                self._read_substitutions(command, nesting)
            if words or not command.substitutions:  # `out=$(make)` has the exit status of `make`
                self._start(words[0] if words else "")
            if program in ("cd", "pushd", "popd"):
                self._change_folder(program, words[1:])
            elif program in VIEWERS and not command.redirected:
                self._view(unquoted(words[-1]))
        self.chained = self.negated = False

    def _start(self, program: str) -> None:
        """Note that a command runs. Unless `&&` leads to it, its exit status replaces that of the work before."""
        if program:
            self.programs.append(unquoted(program))
        if self.invocations and not self.chained:
            self.masked = True

    def _add(self, invocation: Invocation) -> None:
        if not self.invocations:
            self.work_folder = self.folders[-1]
            if self.work_folder != self.viewed_folder:
                self.viewed.clear()
                self.viewed_folder = self.work_folder
        self.invocations.append(invocation)
        self.masked |= self.negated

    def _read_subshell(self, script: str, nesting: int) -> None:
        outer = self.folders
        self.folders = [outer[-1]]
        self.read(script, nesting + 1)
        self.folders = outer

    def _read_inline_script(self, command: Command, words: list[str], script: str, nesting: int) -> None:
        """Read the script of `bash -c`. If it is run as another user or the like, the command is kept whole."""
        count = len(self.invocations)
        self._read_subshell(script, nesting)
        if len(self.invocations) > count and not command.text.startswith(words[0]):
            self.invocations[count:] = [self.invocations[count]._replace(text=command.text, key=_key(command))]
            if not count:
                self.work_folder = self.folders[-1]

    def _read_substitutions(self, command: Command, nesting: int) -> None:
        """Find the work in an assignment such as `out=$(make)`. What only looks around in there prints nothing."""
        for script in command.substitutions:
            inner = _ScriptReader()
            inner.folders = [self.folders[-1]]
            inner.read(script, nesting + 1)
            if inner.invocations:
                self._start("")
                self.programs += inner.programs
                self.masked |= inner.masked
                self.chained = False
            for invocation in inner.invocations:
                self._add(invocation)

    def _change_folder(self, program: str, arguments: list[str]) -> None:
        target = next((word for word in arguments if word == "-" or not word.startswith("-")), "~")
        current = self.folders[-1]
        if program == "popd" or target == "-":
            self.folders[-1] = self.previous_folder
        elif target.lstrip("'\"").startswith(("/", "~", "$")):
            self.folders[-1] = target
        else:
            self.folders[-1] = posixpath.join(current, target)
        self.previous_folder = current

    def _view(self, path: str) -> None:
        """Note that a file is printed. All such paths start from one folder, so a file elsewhere is left out."""
        if not self.viewed and not self.invocations:
            self.viewed_folder = self.folders[-1]
        if _PATH.fullmatch(path) and self.folders[-1] == self.viewed_folder:
            self.viewed.append(path.removeprefix("./"))
