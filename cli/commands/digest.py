"""Keep a subagent's long report from standard input, and print a digest to hand back instead."""

import shutil
import sys

from cli.caller.digests import MAX_OUTPUT, STDOUT, parser_for, print_digest

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("digest", __doc__)
    options = parser.parse_args(arguments)
    if sys.stdin.isatty():
        parser.error("Pipe the text in, as in `peer digest < report.md`.")
    print_digest([(STDOUT, sys.stdin.buffer.read(MAX_OUTPUT + 1))], "digest", "", options.depth, options.json)
    shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)  # the rest of one that is too long to keep
    return 0
