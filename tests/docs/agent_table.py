"""The table in docs/agents.md. What a format lacks is what its test in tests/agents expects it to lack."""

from peer import agents
from peer.agents.wiring import Role
from tests.agents.formats import FORMATS
from tests.bench.table import markdown
from tests.support.machines import ROOT

PAGE = ROOT / "docs/agents.md"
MARK = "<!-- The table is made from the code by `uv run python -m tests.docs.reference`. -->"
READ = {"output": "output", "exit": "exit status", "usage": "usage"}


def row(agent):
    wiring, roles = agent.wiring, {part.role for part in agent.wiring.parts}
    lacking = [
        name for key, name in READ.items() if all(key in one.lacks for one in FORMATS if one.agent == agent.name)
    ]
    wired = ["yes" if role in roles else "–" for role in (Role.MCP, Role.HOOKS, Role.GUIDANCE)]
    resumes = "any session" if wiring.write else "its own" if wiring.resume else "–"
    store = agent.stores[0].replace("{project}", "PROJECT")
    titled = f"{agent.title} (`{agent.name}`)"
    return [titled, f"`{store}`", ", ".join(lacking), *wired, resumes, "yes" if wiring.start else "–", wiring.checked]


def page():
    header = ["Agent", "Usual store", "Not recorded", "MCP", "Hooks", "Guidance", "Resumes", "Handoff", "Checked on"]
    before, _, rest = PAGE.read_text().partition(MARK)
    after = rest.partition("\n## ")[2]
    return f"{before}{MARK}\n\n{markdown(header, map(row, agents.every()))}\n\n## {after}"
