"""Start another agent with a brief of a session.

The brief holds the task, what was concluded, where the work stopped, and the project's open messages. For an agent
that cannot be started from a terminal it is printed, to be pasted.
"""

from cli.caller.launch_agent import launch_agent, parse_options, parser_for
from peer.features.resume import plan

GROUP = "AGENTS"


def main(arguments: list[str]) -> int:
    parser = parser_for("handoff", __doc__, plan.FEWEST_BRIEF_TOKENS, plan.BRIEF_TOKENS, plan.MOST_BRIEF_TOKENS)
    parser.add_argument("--to", dest="agent", metavar="AGENT", required=True, help="such as claude or codex")
    return launch_agent(parse_options(parser, arguments), "--brief")
