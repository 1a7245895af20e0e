"""Finding the command that a wrapper such as `sudo`, `timeout` or `bash -c` runs."""

import shlex
from typing import NamedTuple

SHELLS = frozenset(["sh", "bash", "zsh", "dash", "ksh"])


class Options(NamedTuple):
    """What may stand between a program and the command that it runs. An option not named here takes no value."""

    short: str = ""  # the letters of the options that take a value
    long: str = ""  # the names of those, with spaces between
    optional: str = ""  # the letters of the options whose value, if any, is attached
    inert: str = ""  # the letters of the options with which no command is run
    operands: int = 0  # how many arguments come before the command


# GNU's options and BSD's, together.
WRAPPERS = {
    "builtin": Options(),
    "caffeinate": Options("tw"),
    "command": Options(inert="vV"),
    "doas": Options("au", inert="CL"),
    "env": Options("aCPSu", "argv0 chdir split-string unset"),
    "exec": Options("a"),
    "ionice": Options("cn", "class classdata", inert="pPu"),
    "nice": Options("n", "adjustment"),
    "nohup": Options(),
    "setsid": Options(),
    "stdbuf": Options("eio", "error input output"),
    "sudo": Options(
        "aCcDghpRrTtUu",
        "auth-type chdir chroot close-from command-timeout group host login-class other-user prompt role type user",
        inert="eKlVv",
    ),
    "time": Options("fo", "format output"),
    "timeout": Options("ks", "kill-after signal", operands=1),
    "xargs": Options("adEIJLnPRSs", "arg-file delimiter max-args max-chars max-procs process-slot-var", optional="eil"),
}
WRAPPERS["gtimeout"] = WRAPPERS["timeout"]  # its name on macOS
_GIT = Options("Cc", "config-env git-dir namespace work-tree")
_SHELL = Options("oO", "init-file rcfile", inert="n")


def unquoted(word: str) -> str:
    """Return a word without its quotes and backslashes."""
    if "'" not in word and '"' not in word and "\\" not in word:
        return word
    try:
        return " ".join(shlex.split(word))
    except ValueError:
        return word


def program_name(word: str) -> str:
    """Return a program's name without its folder."""
    return unquoted(word).rpartition("/")[2]


def _skip_options(words: list[str], at: int, options: Options) -> tuple[int, str]:
    """Return the position of the first word from `at` on that is no option, and the letters of the short options."""
    letters = ""
    while at < len(words) and words[at].startswith("-"):
        word = words[at]
        at += 1
        if word == "--":
            break
        if word.startswith("--"):
            if word[2:] in options.long.split():
                at += 1
            continue
        for end, letter in enumerate(word[1:], 2):
            letters += letter
            if letter in options.short and end == len(word):
                at += 1
            if letter in options.short or letter in options.optional:
                break
    return at, letters


def unwrapped(words: list[str]) -> list[str]:
    """Return a command's words from its real program on. Git's own options are left out, so its subcommand is next."""
    start = 0
    while options := WRAPPERS.get(name := program_name(words[start])):
        at, letters = _skip_options(words, start + 1, options)
        if name == "env" and letters.endswith("S") and at <= len(words):  # its value is the command's first words
            return [*unquoted(words[at - 1]).removeprefix("-S").split(), *words[at:]] or words[start:]
        at += options.operands
        while at < len(words) and words[at].partition("=")[0].isidentifier() and "=" in words[at]:
            at += 1
        if at >= len(words) or any(letter in options.inert for letter in letters):
            break
        start = at
    if name == "git":
        return [words[start], *words[_skip_options(words, start + 1, _GIT)[0] :]]
    return words[start:]


def inline_script(words: list[str]) -> str | None:
    """Return the script of a command such as `bash -c SCRIPT`, or None for any other command."""
    if program_name(words[0]) not in SHELLS:
        return None
    at, letters = _skip_options(words, 1, _SHELL)
    runs_script = "c" in letters and _SHELL.inert not in letters and at < len(words)
    return unquoted(words[at]) if runs_script else None
