"""Run a command and print a digest of its output: `peer run -- COMMAND`.

It runs here, with your directory, input and sandbox, and its exit status is kept. One word is a shell script, as in
`peer run -- 'make && make test'`. Output that is short, or cannot be kept, is printed as it is.
"""

import os
import shlex

from cli.caller.command_output import DEFAULT_SECONDS, MAX_SECONDS, run_and_digest

GROUP = "AGENTS"


def _run(command: list[str], seconds: float = DEFAULT_SECONDS, depth: str | None = None, json: bool = False) -> int:
    if len(command) > 1:
        return run_and_digest(command, "run", shlex.join(command), seconds, depth, json)
    shell = "/bin/bash" if os.access("/bin/bash", os.X_OK) else "/bin/sh"  # agents write for bash
    return run_and_digest([shell, "-c", "--", command[0]], "run", command[0], seconds, depth, json)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["--"] and arguments[1:]:  # the usual call need not load a parser
        return _run(arguments[1:])
    from cli.caller.digests import parser_for

    parser = parser_for("run", __doc__)
    timeout_help = f"stop it after this long (default: {DEFAULT_SECONDS}, at most {MAX_SECONDS})"
    parser.add_argument("--timeout", type=float, default=DEFAULT_SECONDS, metavar="SECONDS", help=timeout_help)
    parser.add_argument("command", nargs="...", metavar="COMMAND")
    options = parser.parse_args(arguments)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        parser.error("There is no command to run.")
    if not 0 < options.timeout <= MAX_SECONDS:
        parser.error(f"--timeout must be above 0 and at most {MAX_SECONDS}.")
    return _run(command, options.timeout, options.depth, options.json)
