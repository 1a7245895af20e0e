"""`peer --help`."""

import pkgutil
import sys
from importlib import import_module
from typing import NamedTuple

from cli import commands
from cli.failure import Help
from cli.launcher import dispatch
from peer.api.operation import Group, operations


class Command(NamedTuple):
    group: Group
    summary: str


def all_commands() -> dict[str, Command]:
    """Return every command and subcommand that people are meant to call."""
    found = {name: Command(one.group, one.description.splitlines()[0]) for name, one in operations().items()}
    for listed in pkgutil.iter_modules(commands.__path__):
        module = import_module(f"{commands.__name__}.{listed.name}")
        found[listed.name] = Command(Group[module.GROUP], (module.__doc__ or "").splitlines()[0])
    return {name: command for name, command in found.items() if command.group}


def help_of(name: str) -> str:
    try:
        dispatch([*name.split(), "--help"])
    except Help as shown:
        return str(shown)
    raise AssertionError(f"`peer {name}` has no help")


def overview() -> str:
    lines = ["usage: peer COMMAND [--json] ...", "       peer WORDS...    (a search)"]
    found = all_commands()
    # A command that has only subcommands is listed by them.
    listed = {name: one for name, one in found.items() if " " not in name or name.split()[0] not in found}
    for group in Group:
        if rows := [f"  {name:16}{one.summary}" for name, one in listed.items() if one.group is group]:
            lines += ["", group.value, *rows]
    return "\n".join([*lines, "", "`peer COMMAND --help` gives a command's options and subcommands.", ""])


def main(arguments: list[str]) -> int:
    if arguments[0] == "help" and arguments[1:]:
        return dispatch([*arguments[1:], "--help"])
    sys.stdout.write(overview())
    return 0
