"""Take Peer out of an agent, and keep it out until `peer install AGENT`.

The agent's sessions are still captured.
"""

from cli.caller.installing import installer_for, parser_for, print_report
from peer.features.setup.installer import InstallReport

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("disable", __doc__)
    parser.add_argument("agents", nargs="+", metavar="AGENT", help="such as claude or codex")
    options = parser.parse_intermixed_args(arguments)
    report = InstallReport(installer_for(options).uninstall(options.agents, disable=True), options.dry_run)
    if not options.dry_run:
        report.notes.append(f"`peer install` now leaves out {', '.join(options.agents)}, unless named.")
    return print_report(report, options)
