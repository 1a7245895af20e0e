"""Wire Peer into your agents: MCP, hooks, a skill, a slash command, and the service.

Without names it wires every agent that it finds. Running it again repairs what is stale.
"""

from cli.installing import installer_for, parser_for, project_root, show
from peer.agents.wiring import Role
from peer.install.installer import Report

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("install", __doc__)
    parser.add_argument("agents", nargs="*", metavar="AGENT", help="such as claude or codex")
    parser.add_argument("--project", nargs="?", const=".", metavar="FOLDER", help="for one project only")
    parser.add_argument("--mcp-only", action="store_true", help="no hooks, guidance or slash command")
    parser.add_argument("--no-guidance", action="store_true", help="no skill or guidance block")
    parser.add_argument("--no-service", action="store_true", help="leave the service manager alone")
    options = parser.parse_intermixed_args(arguments)
    roles = {Role.MCP} if options.mcp_only else set(Role) - ({Role.GUIDANCE} if options.no_guidance else set())
    report = Report(
        installer_for(options).install(options.agents, roles, project_root(options.project)), options.dry_run
    )
    if not report.agents:
        report.notes.append("No agent was found. Name one, as in `peer install claude`.")
    elif not options.dry_run and any(
        file.action in ("created", "changed") for one in report.agents for file in one.files
    ):
        report.notes.append("Agents that are open take this up when they next start.")
    return show(report, options)
