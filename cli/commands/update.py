"""Upgrade Peer from wherever it was installed."""

import json
import os
import subprocess

from cli.commands.stop import stop
from cli.flags import Parser
from crdt.errors import PeerError
from peer import VERSION
from peer.features.setup import autostart
from peer.features.setup.layout import own_executable
from peer.features.setup.updating import update

GROUP = "UPKEEP"


def main(arguments: list[str]) -> int:
    """Update and restart. Nothing here may import late, since the files change under this process."""
    parser = Parser("update", __doc__)
    parser.add_argument("source", nargs="?", help="a git URL, a wheel or a checkout to use from now on")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    executable = own_executable(os.environ)
    service = autostart.manager()
    update(options.source)

    def run_new_peer(*words: str) -> str:
        result = subprocess.run([executable, *words], capture_output=True, text=True)
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2]
            raise PeerError(f"The new Peer does not run: {cause}", hint="Run install.sh with a source that works.")
        return result.stdout

    installed = run_new_peer("--version").split()[-1]
    was_running = stop()
    restarted = service.path.exists() and service.restart()
    if was_running and not restarted:
        run_new_peer("start")
    if options.json:
        print(json.dumps({"version": 1, "previous": VERSION, "installed": installed}))
    elif installed == VERSION:
        print(f"Peer {installed} is installed afresh.")
    else:
        print(f"Peer {installed} is installed, in place of {VERSION}.")
    return 0
