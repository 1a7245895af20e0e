"""Wire Peer into your agents: MCP, hooks, a skill, a slash command, and the service.

Without names it wires every agent that it finds. Running it again repairs what is stale.
"""

import os

from cli.caller.installing import installer_for, parser_for, print_report, project_root
from cli.commands.stop import stop
from crdt.errors import PeerError
from peer.agents.wiring import Role
from peer.features.setup import autostart
from peer.features.setup.installer import InstallReport
from peer.features.setup.layout import own_executable

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("install", __doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="such as claude or codex")
    parser.add_argument("--project", nargs="?", const=".", metavar="FOLDER", help="for one project only")
    parser.add_argument("--mcp-only", action="store_true", help="no hooks, guidance, slash command or service")
    parser.add_argument("--no-guidance", action="store_true", help="no skill or guidance block")
    parser.add_argument("--no-service", action="store_true", help="do not change the system's service for Peer")
    options = parser.parse_intermixed_args(arguments)
    roles = {Role.MCP} if options.mcp_only else set(Role)
    if options.no_guidance:
        roles.discard(Role.GUIDANCE)
    agents = installer_for(options).install(options.agents, roles, project_root(options.project))
    report = InstallReport(agents, options.dry_run)
    actions = {file.action for agent in report.agents for file in agent.files}
    if not report.agents:
        report.notes.append("No agent was found. Name one, as in `peer install claude`.")
    elif not options.dry_run and actions & {"created", "changed"}:
        report.notes.append("Agents that are open take this up when they next start.")
    if not (options.no_service or options.mcp_only):
        report.notes.append(_install_service(options.dry_run))
    return print_report(report, options)


def _install_service(dry_run: bool) -> str:
    """Install the service, and return a note for the report. Peer works without one, so a failure is only noted."""
    if dry_run:
        return f"The service would be {autostart.manager().path}."
    try:
        return autostart.install(own_executable(os.environ), make_way=stop)
    except PeerError as error:
        return f"No service was installed. {error} {error.hint}".strip()
