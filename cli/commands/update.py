"""Upgrade Peer from wherever it was installed."""

import json
import os
import subprocess

from cli.commands.stop import stop
from cli.flags import Parser
from crdt.errors import PeerError
from peer import VERSION
from peer.install.layout import own_executable
from peer.upkeep import autostart
from peer.upkeep.updating import update

GROUP = "UPKEEP"


def main(arguments: list[str]) -> int:
    """All is imported by now, since the files are about to change under this process."""
    parser = Parser("update", __doc__)
    parser.add_argument("source", nargs="?", help="a git URL, a wheel or a checkout to use from now on")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    executable, service = own_executable(os.environ), autostart.manager()
    update(options.source)

    def run(*words: str) -> str:
        ended = subprocess.run([executable, *words], capture_output=True, text=True)
        if ended.returncode:
            cause = ended.stderr.strip().rpartition("\n")[2]
            raise PeerError(f"The new Peer does not run: {cause}", hint="Run install.sh with a source that works.")
        return ended.stdout

    installed = run("--version").split()[-1]
    was_running = stop()
    if not (service.path.exists() and service.restart()) and was_running:
        run("start")
    if options.json:
        print(json.dumps({"version": 1, "previous": VERSION, "installed": installed}))
    else:
        print(f"Peer {installed} is installed" + (f", in place of {VERSION}." if installed != VERSION else " afresh."))
    return 0
