"""What `resume` and `handoff` share. The agent replaces this process, so it has the caller's terminal and settings."""

import os
import shlex
import signal
from argparse import ArgumentTypeError, Namespace

import msgspec

from cli import client
from cli.flags import Parser
from cli.forwarding import fetch
from cli.rendering import as_text
from peer.features.resume.launching import launch_of, program_of
from peer.features.resume.plan import ResumePlan
from peer.runtime.operation import as_json
from peer.runtime.untrusted import inert


def parser_for(name: str, description: str | None, fewest: int, usual: int, most: int) -> Parser:
    """Return a parser with the options that both commands have. The numbers are the limits and default of --budget."""

    def tokens(given: str) -> int:
        if not fewest <= int(given) <= most:
            raise ArgumentTypeError(f"it must be from {fewest} to {most}")
        return int(given)

    parser = Parser(name, description, "Arguments after `--` go to the agent.")
    parser.add_argument(
        "id", nargs="?", metavar="ID", help="a session; by default, the latest of this folder's project"
    )
    parser.add_argument("--folder", help="go on there; by default, in this machine's checkout of the project")
    parser.add_argument("--budget", type=tokens, default=usual, metavar="TOKENS", help=f"at most (default: {usual})")
    parser.add_argument("--no-start", action="store_true", help="print what to run or paste, and start nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON object, and start nothing")
    return parser


def parse_options(parser: Parser, arguments: list[str]) -> Namespace:
    """Parse the arguments before `--`, and keep those after it for the agent."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    return parser.parse_args(arguments[:end], Namespace(agent_arguments=arguments[end + 1 :], dry_run=False))


def launch_agent(options: Namespace, *flags: str) -> int:
    """Get a plan from the background peer, and start its agent or print how to.

    Without a terminal the agent is started only if it is given arguments, such as those that make it headless.
    """
    named = {"agent": options.agent, "folder": options.folder, "budget": options.budget}
    words = [*flags, *(f"--{name}={value}" for name, value in named.items() if value), "--", options.id or ""]
    plan = msgspec.convert(fetch("resume plan", *words), ResumePlan)
    print_only = options.no_start or options.json or options.dry_run
    starts = not print_only and bool(os.isatty(0) or options.agent_arguments)
    launch = launch_of(plan, os.environ, starts=starts, dry_run=options.dry_run)
    if launch.command:
        launch.command += options.agent_arguments
    program = program_of(launch.command, os.environ) if starts and launch.command else ""
    if options.json:
        client.write(1, as_json(launch))
        return 0
    client.write(2, as_text(launch, colour=os.isatty(2) and not os.environ.get("NO_COLOR")).encode())
    if program:
        os.chdir(launch.cwd)
        for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and the agent would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.execve(program, launch.command, {**os.environ, "PWD": launch.cwd})
    if options.dry_run:
        client.write(2, b"Nothing was written or started.\n")
    else:
        next_step = launch.brief or f"cd {shlex.quote(launch.cwd)} && {shlex.join(launch.command)}"
        client.write(1, f"{inert(next_step)}\n".encode())
    return 0
