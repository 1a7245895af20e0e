"""Print a digest of a file: its size, symbols, head and tail.

With --lines or --symbol, print that part itself, up to 120 lines.
"""

import os
import stat

from cli import client
from cli.routing import MAX_OUTPUT, STDOUT, deliver, parser_for, print_json
from crdt.errors import PeerError

GROUP = "AGENTS"


def _content(path: str) -> bytes:
    if not stat.S_ISREG((status := os.stat(path)).st_mode):
        raise PeerError(f"{path} is not a file.", hint="For a folder, try `peer run -- ls FOLDER`.")
    if status.st_size > MAX_OUTPUT:
        raise PeerError(f"{path} is over {MAX_OUTPUT >> 20} MB.", hint="Search it with `peer grep PATTERN FILE`.")
    with open(path, "rb") as file:
        if b"\0" in (content := file.read()):
            raise PeerError(f"{path} is not UTF-8 text.")
    return content


def _read(path: str, depth: str | None = None, json: bool = False) -> int:
    deliver([(STDOUT, _content(path))], "read", os.path.realpath(path), depth, json)
    return 0


def main(arguments: list[str]) -> int:
    if len(arguments) == 1 and not arguments[0].startswith("-"):  # the usual call need not load a parser
        return _read(arguments[0])
    parser = parser_for("read", __doc__)
    parser.add_argument("file", metavar="FILE")
    parser.add_argument("--lines", help="only these, as 40-80")
    parser.add_argument("--symbol", help="only this function, class or section")
    options = parser.parse_args(arguments)
    if not options.lines and not options.symbol:
        return _read(options.file, options.depth, options.json)
    from peer.api.untrusted import inert
    from peer.router.excerpts import chosen, inline, lines_of

    lines = lines_of(_content(options.file).decode("utf-8-sig", errors="replace").replace("\r\n", "\n"))
    text = inline(lines, chosen(lines, options.file, options.lines, options.symbol))
    if options.json:
        print_json({"text": text})
    else:
        client.write(STDOUT, inert(text).encode())
    return 0
