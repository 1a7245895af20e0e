"""Matches the words of a question such as `e2e tests` with command lines."""

import re
from enum import IntEnum

from index.core.tokenizer import CAMEL_BOUNDARY, STOP_WORDS, stems
from index.extract import effects, shell

MAX_WORDS = 12
FILLER_WORDS = STOP_WORDS | {"run", "running", "use", "command", "locally"}
# What commands call the tasks that people name. The keys are roots, as `_root` gives them.
SPELLINGS = {
    "format": ("fmt", "prettier", "black", "spotless"),
    "lint": ("ruff check", "clippy", "rubocop", "flake8", "biome check", "shellcheck"),
    "linter": ("lint", "ruff check", "clippy", "rubocop", "flake8", "biome check"),
    "test": ("jest", "rspec", "mocha", "phpunit"),
    "typecheck": ("type-check", "tsc", "mypy", "pyright"),
    "e2e": ("playwright", "cypress"),
    "dependenc": ("deps", "install", "mod tidy", "uv sync", "npm ci"),
    "instal": ("uv sync", "npm ci"),
    "coverag": ("cov",),
    "benchmark": ("bench",),
    "releas": ("publish", "goreleaser"),
    "migrat": ("alembic",),
    "databas": ("db",),
    "server": ("serve", "runserver", "dev"),
    "start": ("serve", "dev", "up"),
    "compil": ("build",),
    "document": ("doc",),
}
# Tools end their names in these, as `pytest`, `eslint` and `gofmt` do. Any other word must begin a word of the command.
_ENDINGS = "test", "lint", "check", "fmt", "build"
# The arguments of these are files or messages, which do not tell what the command is for.
_INCIDENTAL = *effects.BOOKKEEPING[:2], "git checkout", "git stash", "git rm", "git mv", "git restore", "git reset"
_FILE_TOOLS = frozenset("rm mv cp ln chmod chown mkdir touch sed perl open code".split())
_DATA = re.compile(r"""'[^']*'?|"[^"]*"?|\S*\w\.[a-z]{1,4}(?!\S)""")


class Fit(IntEnum):
    """Where a command line has a topic's words."""

    NONE = 0
    FILES = 1  # in the names of its files, or in quotations
    OPTIONS = 2
    NAME = 3  # in its program and subcommands
    EXACT = 4  # and the name of its task says no more, as `test:e2e` for `e2e tests`


def _root(word: str) -> str:
    """Return a word without its ending. One such as `--force` or `test:ci` stays whole."""
    stem = "".join(stems(word)).removesuffix("i") if word.isalpha() and len(word) > 4 else word
    return stem if stem and stem in word else word


def _pattern(spelling: str) -> str:
    start = "" if spelling in _ENDINGS or not spelling[0].isalnum() else "(?<![a-z0-9])"
    is_whole_word = len(spelling) <= 2
    return start + re.escape(spelling) + ("(?![a-z0-9])" if is_whole_word else "")


class Topic:
    """The key words of a question, each with the ways in which a command may spell it."""

    def __init__(self, what: str) -> None:
        what = what.lower().replace("pull request", "pr")
        words = [word.strip("?!,'\"`") or word for word in what.split()[: 4 * MAX_WORDS]]
        self.words = list(dict.fromkeys([word for word in words if word not in FILLER_WORDS] or words))[:MAX_WORDS]
        self.spellings = [(root, *SPELLINGS.get(root, ())) for root in map(_root, self.words)]
        self._patterns = [re.compile("|".join(map(_pattern, each)), re.I) for each in self.spellings]

    @property
    def is_common_task(self) -> bool:
        """Whether its words name what most projects do, such as testing or deploying."""
        return all(root in SPELLINGS or root in ("build", "deploy") for root, *_ in self.spellings)

    def is_in(self, text: str) -> bool:
        spaced = f"{text} {CAMEL_BOUNDARY.sub(' ', text)}"
        return all(pattern.search(spaced) for pattern in self._patterns)

    def fit(self, command: str) -> Fit:
        family = shell.family_of(command)
        if (program := family.partition(" ")[0]) in _FILE_TOOLS:
            family = program
        if self.is_in(family):
            if effects.destroys(command) and not effects.destroys(family):  # `push` does not ask for `push --force`
                return Fit.NONE
            task = re.findall(r"[^\W_]+", family.rpartition(" ")[2])
            says_no_more = all(any(pattern.search(word) for pattern in self._patterns) for word in task)
            return Fit.EXACT if says_no_more else Fit.NAME
        if is_incidental(family) or not self.is_in(command):
            return Fit.NONE
        if self.is_in(f"{family} {_DATA.sub('', command)}"):
            return Fit.OPTIONS
        return Fit.NONE if effects.destroys(command) else Fit.FILES


def is_incidental(family: str) -> bool:
    """Tell whether a command only handles files or looks at them, even behind a wrapper that Peer does not know."""
    program, _, wrapped = family.partition(" ")
    if program in _FILE_TOOLS or family.startswith(_INCIDENTAL) or wrapped.startswith(_INCIDENTAL):
        return True
    return wrapped.startswith(("git ", "grep", "ls")) and not shell.parse(wrapped).invocations
