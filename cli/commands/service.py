"""Keep the background peer running from login, under systemd or launchd."""

import os

from cli import client
from cli.commands.stop import stop
from cli.flags import Parser
from cli.rendering import as_text
from peer.features.setup import autostart
from peer.features.setup.layout import own_executable
from peer.runtime.operation import as_json

GROUP = "UPKEEP"


def main(arguments: list[str]) -> int:
    parser = Parser("service", __doc__)
    parser.add_argument("action", nargs="?", choices=("install", "uninstall", "status"), default="status")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    message = ""
    if options.action == "install":
        message = autostart.install(own_executable(os.environ), make_way=stop)
    elif options.action == "uninstall":
        message = autostart.uninstall() or "There was no service."
    if options.json or not message:
        state = autostart.state()
        client.write(1, as_json(state) if options.json else as_text(state).encode())
    else:
        print(message)
    return 0
