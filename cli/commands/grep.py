"""Search files and print a digest of the hits: totals, the busiest files and the first hits.

It runs ripgrep if that is installed, and else `grep -E`. The exit status is theirs: 1 when nothing matches.
"""

import shutil

from cli.routing import parser_for
from cli.watched import run_routed

GROUP = "AGENTS"
UNSEARCHED = ".git", ".hg", "node_modules", ".venv", "__pycache__"  # ripgrep learns these from .gitignore


def main(arguments: list[str]) -> int:
    parser = parser_for("grep", __doc__)
    parser.add_argument("pattern", metavar="PATTERN", help="a regular expression")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders; by default, this folder")
    parser.add_argument("-i", "--ignore-case", action="store_true", help="in any case")
    parser.add_argument("-F", "--fixed-strings", action="store_true", help="the pattern is plain text")
    parser.add_argument("-g", "--glob", help="only files with such a name, as '*.py'")
    options = parser.parse_args(arguments) if "--" in arguments else parser.parse_intermixed_args(arguments)
    if shutil.which("rg"):
        program, only, syntax = ["rg", "--no-config", "--no-heading", "--color=never"], "--glob", []
    else:
        program, only, syntax = ["grep", "-rI", *(f"--exclude-dir={name}" for name in UNSEARCHED)], "--include", ["-E"]
    flags = ["-nH", *(["-F"] if options.fixed_strings else syntax), *["-i"] * options.ignore_case]
    flags += [f"{only}={options.glob}"] if options.glob else []
    words = [*program, *flags, "-e", options.pattern, "--", *(options.paths or ["."])]
    return run_routed(words, "grep", options.pattern, depth=options.depth, json=options.json)
