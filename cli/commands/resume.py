"""Continue any session, from any machine, in its own agent or another.

A session that its agent still has here is reopened. Any other is written as a new transcript of that agent's, with
paths moved to this machine's checkout. An agent whose transcripts Peer cannot write gets a brief.
"""

from cli.caller.launch_agent import launch_agent, parse_options, parser_for
from peer.features.resume import plan

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("resume", __doc__, plan.FEWEST_COPY_TOKENS, plan.COPY_TOKENS, plan.MOST_COPY_TOKENS)
    parser.add_argument("--in", dest="agent", metavar="AGENT", help="such as claude or codex; by default, its own")
    parser.add_argument("-n", "--dry-run", action="store_true", help="say what would happen, and write nothing")
    return launch_agent(parse_options(parser, arguments))
