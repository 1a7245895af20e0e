"""Taking a script apart into the invocations that do its work. Nothing here runs anything."""

import re
from itertools import takewhile
from typing import NamedTuple

MAX_SCRIPT, MAX_INVOCATIONS, MAX_KEY = 4000, 6, 120

# Programs that only look around or glue a script together. They neither fix anything nor show how a thing is run.
VIEWERS = frozenset(["cat", "head", "tail", "nl", "less", "bat", "sed"])
IDLE = VIEWERS | frozenset(
    """ls ll tree pwd cd pushd popd echo printf grep egrep rg ag find fd wc sort uniq cut tr tee awk jq xxd od diff
    stat file which type command true false sleep test [ [[ date du df ps env printenv set exit read basename dirname
    realpath for while until if fi done case esac { } ( ) # : peer""".split()
)
IDLE_GIT = frozenset(
    """status diff log show blame grep branch ls-files ls-tree rev-parse rev-list cat-file reflog merge-base describe
    show-ref for-each-ref diff-tree shortlog""".split()
)
WRAPPERS = frozenset(["sudo", "time", "env", "nohup", "exec", "timeout", "nice"])

_QUOTED = r""""(?>(?:[^"\\]++|\\.)*)"|'[^']*+'"""
_SYNTAX = re.compile(r"""["'&|;<>\n(=\\]""")
_PIECE = re.compile(
    rf"((?>(?:[^\"'\\&|;\n$]++|{_QUOTED}|\\.|\$\([^()]*+\)|(?<=>)&|&(?=>)|[$\"'])*))(&&|\|\||[;\n|&]|.?)", re.S
)
_HEREDOC = re.compile(r"""(<<-?[ ]?['"]?(\w+)['"]?[^\n]*)\n.*?(?:\n[ \t]*\2\b|\Z)""", re.S)
_NOISE = re.compile(r"\s(?:2>&1|[12&]?>\s?/dev/null)|^(?:(?:do|then|else)\s|[({!\s])+|\\\n")
_ASSIGNMENT = re.compile(rf"\w+=(?>(?:{_QUOTED}|\$\([^()]*+\)|[^\s\"'])*)\s*", re.S)
_QUOTE = re.compile(_QUOTED, re.S)
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_CAPTURING = re.compile(r"\w+=\"?\$\([^)]*\(")  # too nested for `_ASSIGNMENT`
_LOOKING = re.compile(r"(?:ls|rg|grep|find|pwd|git (?:status|diff|log|show))(?: [^&|;\n]*)?")
_CHECK = re.compile("test|lint|build|check|vet|fmt|format")
_PATH = re.compile(r"[\w./@+-]*\w\.[A-Za-z]\w*")


class Invocation(NamedTuple):
    text: str  # as typed, without the pipes and redirections that only shape its output

    @property
    def key(self) -> str:
        """What stays the same from one run to the next: messages and inline programs are left out."""
        text = self.text
        if '"' in text or "'" in text:
            text = _QUOTE.sub(lambda quoted: "…" if quoted[0].count(" ") > 2 or "\n" in quoted[0] else quoted[0], text)
        return " ".join(text[: 2 * MAX_KEY].split())[:MAX_KEY]

    @property
    def family(self) -> str:
        return family_of(self.text)

    @property
    def check(self) -> str:
        """Which kind of check this is, if it is one. A check shows whether work is right, and is not the work."""
        found = _CHECK.search(self.family)
        return found[0] if found else ""

    @property
    def whole(self) -> bool:
        """Whether it names no single file or test."""
        arguments = _words(self.text)[self.family.count(" ") + 1 :]
        return all(word.startswith("-") or word in (".", "./...") for word in arguments)


class Script(NamedTuple):
    invocations: list[Invocation]
    programs: list[str]  # idle ones too
    viewed: list[str]  # files that it prints
    masked: bool  # its exit status is not that of its work, as in `make | tail`
    folder: str  # where it changes to first


def _words(text: str) -> list[str]:
    """Return a command's first words, from its program on."""
    while "=" in text and (assignment := _ASSIGNMENT.match(text)):
        text = text[assignment.end() :]
    words = text.split(None, 8)
    while len(words) > 1 and (words[0] in WRAPPERS or words[0][0] in "-0123456789" or "=" in words[0]):
        del words[0]
    if words[:2] == ["git", "-C"]:
        del words[1:3]
    return words


def family_of(command: str) -> str:
    """Return the program and its subcommands, such as `npm run build`."""
    program, *words = _words(command) or [""]
    return " ".join([program.rpartition("/")[2], *takewhile(_SUBCOMMAND.fullmatch, words[:2])])


def _is_idle(program: str, words: list[str], text: str) -> bool:
    if words[-1] in ("--help", "--version") or _CAPTURING.match(text):
        return True
    if program == "git":
        return len(words) < 2 or words[1] in IDLE_GIT
    return program in IDLE and not (program == "sed" and " -i" in text)


def _pieces(script: str) -> list[tuple[str, str]]:
    if not _SYNTAX.search(script):
        return [(script.strip(), "")]
    if "<<" in script:
        script = _HEREDOC.sub(r"\1 …", script)
    return [(_NOISE.sub("", text).strip(), joint) for text, joint in _PIECE.findall(script)]


def only_looks(script: str) -> bool:
    """Tell at a glance the commonest scripts that have no invocation and print no file."""
    return _LOOKING.fullmatch(script) is not None


def parse(script: str) -> Script:
    invocations: list[Invocation] = []
    programs, viewed, masked, folder, before = [], [], False, "", ""
    for text, joint in _pieces(script[:MAX_SCRIPT]):
        if not (words := _words(text)):
            continue
        program = words[0].rpartition("/")[2]
        programs.append(words[0])
        masked = masked or (bool(invocations) and before != "&&")
        if not _is_idle(program, words, text):
            invocations.append(Invocation(text))
        elif program == "cd" and not invocations:
            folder = text.removeprefix("cd").strip()
        elif program in VIEWERS and ">" not in text and _PATH.fullmatch(words[-1]):
            viewed.append(words[-1].removeprefix("./"))
        before = joint
    return Script(invocations[:MAX_INVOCATIONS], programs, viewed, masked, folder)
