"""List every command, as `peer --help` does."""

import pkgutil
import sys
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from cli import commands
from cli.failure import Help
from cli.parsing import parse
from peer.runtime.operation import Group, operations

GROUP = "HIDDEN"


class Command(NamedTuple):
    group: Group
    summary: str


def _command_modules() -> dict[str, ModuleType]:
    names = (module.name for module in pkgutil.iter_modules(commands.__path__))
    return {name: import_module(f"{commands.__name__}.{name}") for name in names}


def all_commands() -> dict[str, Command]:
    """Return every command and subcommand that people are meant to call."""
    by_name = {name: Command(operation.group, operation.summary) for name, operation in operations().items()}
    for name, module in _command_modules().items():
        by_name[name] = Command(Group[module.GROUP], (module.__doc__ or "").splitlines()[0])
    return {name: command for name, command in by_name.items() if command.group is not Group.HIDDEN}


def help_of(name: str) -> str:
    """Return what `peer NAME --help` prints."""
    first, *rest = name.split()
    try:
        if module := _command_modules().get(first):
            module.main([*rest, "--help"])
        else:
            parse([first, *rest, "--help"])
    except Help as shown:
        return str(shown)
    raise AssertionError(f"`peer {name}` has no help")


def overview() -> str:
    """Return what `peer --help` prints. Subcommands are listed only where their parent is no command itself."""
    by_name = all_commands()
    listed = {name: command for name, command in by_name.items() if name.rpartition(" ")[0] not in by_name}
    lines = ["usage: peer COMMAND [--json] ...", "       peer WORDS...    (a search)"]
    for group in Group:
        if rows := [f"  {name:16}{command.summary}" for name, command in listed.items() if command.group is group]:
            lines += ["", group.value, *rows]
    return "\n".join([*lines, "", "`peer COMMAND --help` gives a command's options and subcommands.", ""])


def main(arguments: list[str]) -> int:
    sys.stdout.write(overview())
    return 0
