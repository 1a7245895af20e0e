"""Wire Peer into your agents: MCP, hooks, a skill, a slash command, and the service.

Without names it wires every agent that it finds. Running it again repairs what is stale.
"""

import os

from cli.commands.stop import stop
from cli.installing import installer_for, parser_for, project_root, show
from crdt.errors import PeerError
from peer.agents.wiring import Role
from peer.install.installer import Report
from peer.install.layout import own_executable
from peer.upkeep import autostart

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("install", __doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="such as claude or codex")
    parser.add_argument("--project", nargs="?", const=".", metavar="FOLDER", help="for one project only")
    parser.add_argument("--mcp-only", action="store_true", help="no hooks, guidance, slash command or service")
    parser.add_argument("--no-guidance", action="store_true", help="no skill or guidance block")
    parser.add_argument("--no-service", action="store_true", help="leave the service manager alone")
    options = parser.parse_intermixed_args(arguments)
    roles = {Role.MCP} if options.mcp_only else set(Role) - ({Role.GUIDANCE} if options.no_guidance else set())
    report = Report(
        installer_for(options).install(options.agents, roles, project_root(options.project)), options.dry_run
    )
    if not report.agents:
        report.notes.append("No agent was found. Name one, as in `peer install claude`.")
    elif not options.dry_run and {"created", "changed"} & {file.action for one in report.agents for file in one.files}:
        report.notes.append("Agents that are open take this up when they next start.")
    if not (options.no_service or options.mcp_only):
        report.notes.append(_service(options.dry_run))
    return show(report, options)


def _service(dry_run: bool) -> str:
    """Peer works without one, so a machine that has no service manager is no failure."""
    if dry_run:
        return f"The service would be {autostart.manager().path}."
    try:
        return autostart.install(own_executable(os.environ), make_way=stop)
    except PeerError as error:
        return f"No service was installed. {error} {error.hint}".strip()
