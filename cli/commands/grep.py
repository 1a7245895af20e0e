"""Search files and print a digest of the hits: totals, the busiest files and the first hits.

It runs ripgrep if that is installed, and else `grep -E`. The exit status is theirs: 1 when nothing matches.
"""

import shutil
from argparse import Namespace

from cli.caller.command_output import run_and_digest
from cli.caller.digests import parser_for

GROUP = "AGENTS"
SKIPPED_FOLDERS = ".git", ".hg", "node_modules", ".venv", "__pycache__"  # ripgrep learns these from .gitignore


def main(arguments: list[str]) -> int:
    parser = parser_for("grep", __doc__)
    parser.add_argument("pattern", metavar="PATTERN", help="a regular expression")
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files or folders; by default, this folder")
    parser.add_argument("-i", "--ignore-case", action="store_true", help="in any case")
    parser.add_argument("-F", "--fixed-strings", action="store_true", help="the pattern is plain text")
    parser.add_argument("-g", "--glob", help="only files with such a name, as '*.py'")
    options = parser.parse_args(arguments) if "--" in arguments else parser.parse_intermixed_args(arguments)
    return run_and_digest(_command(options), "grep", options.pattern, depth=options.depth, json=options.json)


def _command(options: Namespace) -> list[str]:
    has_ripgrep = shutil.which("rg")
    if has_ripgrep:
        words = ["rg", "--no-config", "--no-heading", "--color=never", "-nH"]
    else:
        words = ["grep", "-rI", *(f"--exclude-dir={name}" for name in SKIPPED_FOLDERS), "-nH"]
    if options.fixed_strings:
        words.append("-F")
    elif not has_ripgrep:
        words.append("-E")
    if options.ignore_case:
        words.append("-i")
    if options.glob:
        words.append(f"--glob={options.glob}" if has_ripgrep else f"--include={options.glob}")
    return [*words, "-e", options.pattern, "--", *(options.paths or ["."])]
