"""The `peer` command. Start-up decides its speed, so it only passes its arguments on."""

import os
import sys

from cli import client
from cli.forwarding import OperationFailed, forward
from peer import VERSION

COMMANDS = os.path.join(os.path.dirname(__file__), "commands")


def dispatch(arguments: list[str]) -> int:
    """Run a command line, here if `cli.commands` has its command and else in the background peer."""
    first = arguments[0] if arguments else ""
    if first in ("-V", "--version"):
        client.write(1, f"peer {VERSION}\n".encode())
        return 0
    if first in ("-h", "--help"):
        return dispatch(["help"])
    if first == "help" and arguments[1:]:
        return dispatch([*arguments[1:], "--help"])
    if first.isascii() and first.isalpha() and first.islower() and os.path.exists(f"{COMMANDS}/{first}.py"):
        command = __import__(f"cli.commands.{first}", fromlist=["main"])  # importlib would have to be imported
        return int(command.main(arguments[1:]))
    if arguments[-1:] in (["-h"], ["--help"]):
        from cli.parsing import parse

        parse(arguments)  # raises `Help`, so that asking for help starts no background peer
    return forward(arguments)


def _fill_closed_streams() -> None:
    """Open the null device for each closed standard stream.

    Otherwise the next socket or lock would take the stream's descriptor, and be read or printed to.
    """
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
        status = 130  # as a shell reports SIGINT
    except BrokenPipeError:
        status = 141  # as a shell reports SIGPIPE
    except OperationFailed as failure:
        status = failure.status
    except Exception as error:
        from cli.failure import explain

        message, status = explain(error)
        client.write(2 if status else 1, message.encode())
    client.close_terminal()
    os._exit(status)  # tearing the interpreter down takes as long as a search
