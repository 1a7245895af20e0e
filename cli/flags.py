"""The argument parser that every command uses."""

import argparse
from typing import NoReturn

from cli.failure import Help
from crdt.errors import BadArguments

LITERAL = "\0"  # put before a word that must not be read as a flag; no argument can hold it


class Parser(argparse.ArgumentParser):
    """A parser that raises where argparse would print and exit, since it also runs inside the background peer."""

    def __init__(self, name: str, description: str | None, epilog: str | None = None) -> None:
        def formatter(prog: str) -> argparse.HelpFormatter:
            return argparse.RawDescriptionHelpFormatter(prog, max_help_position=28, width=100)

        super().__init__(f"peer {name}", None, description, epilog, formatter_class=formatter, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise BadArguments(message.replace(LITERAL, ""), hint=f"See `{self.prog} --help`.")

    def print_help(self, file: object = None) -> NoReturn:
        raise Help(self.format_help())
