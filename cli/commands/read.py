"""Print a digest of a file: its size, symbols, head and tail.

With --lines or --symbol, print that part itself, up to 120 lines.
"""

import os
import stat

from cli import client
from cli.caller.digests import MAX_OUTPUT, STDOUT, parser_for, print_digest, print_json
from crdt.errors import PeerError

GROUP = "AGENTS"


def _content(path: str) -> bytes:
    status = os.stat(path)
    if not stat.S_ISREG(status.st_mode):
        raise PeerError(f"{path} is not a file.", hint="For a folder, try `peer run -- ls FOLDER`.")
    if status.st_size > MAX_OUTPUT:
        raise PeerError(f"{path} is over {MAX_OUTPUT >> 20} MB.", hint="Search it with `peer grep PATTERN FILE`.")
    with open(path, "rb") as file:
        content = file.read()
    if b"\0" in content:
        raise PeerError(f"{path} is not UTF-8 text.")
    return content


def _digest_file(path: str, depth: str | None = None, json: bool = False) -> int:
    print_digest([(STDOUT, _content(path))], "read", os.path.realpath(path), depth, json)
    return 0


def main(arguments: list[str]) -> int:
    if len(arguments) == 1 and not arguments[0].startswith("-"):  # the usual call need not load a parser
        return _digest_file(arguments[0])
    parser = parser_for("read", __doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--lines", help="only these, as 40-80")
    parser.add_argument("--symbol", help="only this function, class or section")
    options = parser.parse_args(arguments)
    if not options.lines and not options.symbol:
        return _digest_file(options.file, options.depth, options.json)
    from peer.features.digests.excerpts import line_ranges, lines_of, numbered_up_to_limit
    from peer.runtime.untrusted import inert

    lines = lines_of(_content(options.file).decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
    text = numbered_up_to_limit(lines, line_ranges(lines, options.file, options.lines, options.symbol))
    if options.json:
        print_json({"text": text})
    else:
        client.write(STDOUT, inert(text).encode())
    return 0
