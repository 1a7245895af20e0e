"""Run the background peer in the foreground."""

from pathlib import Path

from cli.flags import Parser
from cli.starting import claim
from crdt.errors import PeerError
from peer import home

GROUP = "UPKEEP"


def main(arguments: list[str]) -> int:
    parser = Parser("serve", __doc__)
    parser.add_argument("--wait", action="store_true", help="if another is running, take over when it ends")
    options = parser.parse_args(arguments)
    descriptors = claim(home.data_folder(), wait=options.wait)
    if not descriptors:
        raise PeerError("A background peer is already running.", hint="Run `peer stop` first.")
    from cli.daemon import serve
    from peer.features.setup.service_environment import load_secrets

    load_secrets(Path(home.data_folder()))
    return serve(*descriptors)
