"""Run the background peer in the foreground."""

from cli.flags import Parser
from cli.starting import claim
from crdt.errors import PeerError
from peer import home

GROUP = "UPKEEP"


def main(arguments: list[str]) -> int:
    parser = Parser("serve", __doc__)
    parser.add_argument("--wait", action="store_true", help="if another is running, take over when it ends")
    if not (descriptors := claim(home.data_folder(), wait=parser.parse_args(arguments).wait)):
        raise PeerError("A background peer is already running.", hint="Run `peer stop` first.")
    from cli.daemon import serve

    return serve(*descriptors)
