"""What `install`, `uninstall` and `disable` share. They run in the caller's process, with its environment."""

import os
from argparse import Namespace
from pathlib import Path

from cli import client
from cli.flags import Parser
from cli.rendering import as_text
from crdt.errors import PeerError
from peer import home
from peer.features.setup.installer import Installer, InstallReport
from peer.memory.places import place_of
from peer.runtime.operation import as_json


def parser_for(name: str, description: str | None) -> Parser:
    parser = Parser(name, description)
    parser.add_argument("-n", "--dry-run", action="store_true", help="show what would change, and change nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def installer_for(options: Namespace) -> Installer:
    return Installer(Path(home.data_folder()), os.environ, dry_run=options.dry_run)


def project_root(folder: str | None) -> str:
    """Return the root of the project that --project names, or "" without that option."""
    if folder is None:
        return ""
    path = Path(folder).expanduser().resolve()
    if not path.is_dir():
        raise PeerError(f"{folder} is not a folder.")
    root = place_of(str(path)).root
    if root == str(Path.home().resolve()):
        raise PeerError("The home folder is not a project.", hint="Leave out --project to wire every project.")
    return root


def print_report(report: InstallReport, options: Namespace) -> int:
    """Print a report as text or JSON, and return the exit status."""
    colour = os.isatty(1) and not os.environ.get("NO_COLOR")
    client.write(1, as_json(report) if options.json else as_text(report, colour=colour).encode())
    return report.exit_code
