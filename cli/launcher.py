"""The `peer` command. Start-up decides its speed, so it only passes its arguments on."""

import os
import sys

from cli import client
from peer import VERSION

COMMANDS = os.path.join(os.path.dirname(__file__), "commands")


def dispatch(arguments: list[str]) -> int:
    first = arguments[0] if arguments else ""
    if first in ("-V", "--version"):
        client.write(1, f"peer {VERSION}\n".encode())
        return 0
    if first in ("-h", "--help", "help"):
        from cli.overview import main as overview

        return overview(arguments)
    if first.isascii() and first.isalpha() and first.islower() and os.path.exists(f"{COMMANDS}/{first}.py"):
        return int(__import__(f"cli.commands.{first}", fromlist=["main"]).main(arguments[1:]))
    if arguments[-1:] in (["-h"], ["--help"]):  # asking for help starts no background peer
        from cli.parsing import parse

        parse(arguments)
    return client.run(arguments)


def _fill_closed_streams() -> None:
    """Otherwise the next socket or lock would take a closed one's number, and be read or printed to."""
    for name in "stdin", "stdout", "stderr":
        if getattr(sys, name) is None:
            stream = open(os.devnull, "r" if name == "stdin" else "w")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def main() -> None:
    _fill_closed_streams()
    try:
        status = dispatch(sys.argv[1:])
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        status = 141
    except client.Failed as failure:
        status = failure.args[0]
    except Exception as error:
        from cli.failure import explain

        message, status = explain(error)
        client.write(2 if status else 1, message.encode())
    if terminal := sys.modules.get("cli.terminal"):
        terminal.TERMINAL.close()
    os._exit(status)  # tearing the interpreter down takes as long as a search
