"""What `install`, `uninstall` and `disable` share. They run in the caller's process, with its environment."""

import os
from argparse import Namespace
from pathlib import Path

from cli import client
from cli.flags import Parser
from cli.output import as_json, as_text
from crdt.errors import PeerError
from peer import home
from peer.capture.places import place_of
from peer.install.installer import Installer, Report


def parser_for(name: str, description: str | None) -> Parser:
    parser = Parser(name, description)
    parser.add_argument("-n", "--dry-run", action="store_true", help="show what would change, and change nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return parser


def installer_for(options: Namespace) -> Installer:
    return Installer(Path(home.data_folder()), os.environ, dry_run=options.dry_run)


def project_root(folder: str | None) -> str:
    if folder is None:
        return ""
    if not (path := Path(folder).expanduser().resolve()).is_dir():
        raise PeerError(f"{folder} is not a folder.")
    if (root := place_of(str(path)).root) == str(Path.home().resolve()):
        raise PeerError("The home folder is not a project.", hint="Leave out --project to wire every project.")
    return root


def show(report: Report, options: Namespace) -> int:
    colour = os.isatty(1) and not os.environ.get("NO_COLOR")
    client.write(1, as_json(report) if options.json else as_text(report, colour=colour).encode())
    return report.exit_code
