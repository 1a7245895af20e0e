"""Stop the background peer."""

import json
from contextlib import suppress

from cli import client
from cli.flags import Parser

GROUP = "UPKEEP"


def stop() -> bool:
    """Stop the background peer and wait for it to end. Return whether one was running."""
    try:
        connection = client.connect("stop", start=False)
    except client.NotRunning:
        return False
    with suppress(ConnectionError):
        connection.receive()  # the socket closes when the process ends
    return True


def main(arguments: list[str]) -> int:
    parser = Parser("stop", __doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    as_json = parser.parse_args(arguments).json
    stopped = stop()
    if as_json:
        print(json.dumps({"version": 1, "stopped": stopped}))
    else:
        print("Stopped." if stopped else "The background peer was not running.")
    return 0
