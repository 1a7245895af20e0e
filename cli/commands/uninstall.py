"""Take Peer out of your agents. The memory is kept.

Without names or a project it also removes the service, and stops the background peer.
"""

from cli.caller.installing import installer_for, parser_for, print_report, project_root
from cli.commands.stop import stop
from peer import home
from peer.features.setup import autostart
from peer.features.setup.installer import InstallReport

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("uninstall", __doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="only these")
    parser.add_argument("--project", nargs="?", const=".", metavar="FOLDER", help="only this project's wiring")
    parser.add_argument("--no-service", action="store_true", help="do not change the system's service for Peer")
    options = parser.parse_intermixed_args(arguments)
    report = InstallReport(
        installer_for(options).uninstall(options.agents, project_root(options.project)), options.dry_run
    )
    if not report.agents:
        report.notes.append("No wiring was found.")
    if not (options.agents or options.project or options.dry_run):
        if not options.no_service and (removed := autostart.uninstall()):
            report.notes.append(removed)
        stop()
        report.notes.append(f"The memory is kept in {home.data_folder()}. Delete that folder to be rid of it.")
    return print_report(report, options)
