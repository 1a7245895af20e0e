"""Open the memory in your browser: search, the line, the map, machines and stats."""

import json
import os
import sys
import webbrowser

from cli import client
from cli.flags import Parser

GROUP = "RECALL"


def main(arguments: list[str]) -> int:
    parser = Parser("ui", __doc__)
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    parser.add_argument("--project", help="start at this project's map")
    parser.add_argument("--embed", metavar="ORIGIN", help="give the map alone, for a frame in this local page")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    given = {"project": options.project, "embed": options.embed}
    address = client.fetch("ui address", *(f"--{name}={value}" for name, value in given.items() if value is not None))
    print(json.dumps({"version": 1, "url": address["url"]}) if options.json else address["url"], flush=True)
    if not (options.no_open or options.embed or _opened(address["once"])):
        print("No browser could be opened. Open that address in one on this machine.", file=sys.stderr)
    return 0


def _opened(url: str) -> bool:
    # Without a desktop the choice would fall on a text browser, which cannot run the page.
    os.environ.pop("TERM", None)
    os.dup2(2, 1)  # what a browser prints is not part of the result
    return webbrowser.open(url)
