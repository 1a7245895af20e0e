"""The table in docs/agents.md. "Not recorded" is what the tests in tests/peer/agents expect a format to lack."""

from peer import agents
from peer.agents.wiring import Role
from tests.bench.table import markdown
from tests.peer.agents.formats import FORMATS
from tests.support.machines import ROOT

PAGE = ROOT / "docs/agents.md"
MARK = "<!-- The table is made from the code by `uv run python -m tests.docs.reference`. -->"
READ = {"output": "output", "exit": "exit status", "usage": "usage"}


def row(agent):
    wiring = agent.wiring
    roles = {part.role for part in wiring.parts}
    formats = [form for form in FORMATS if form.agent == agent.name]
    lacking = [label for key, label in READ.items() if all(key in form.lacks for form in formats)]
    wired = ["yes" if role in roles else "–" for role in (Role.MCP, Role.HOOKS, Role.GUIDANCE)]
    resumes = "–"
    if wiring.write:
        resumes = "any session"
    elif wiring.resume:
        resumes = "its own"
    store = agent.stores[0].replace("{project}", "PROJECT")
    titled = f"{agent.title} (`{agent.name}`)"
    return [titled, f"`{store}`", ", ".join(lacking), *wired, resumes, "yes" if wiring.start else "–", wiring.checked]


def page():
    header = ["Agent", "Usual store", "Not recorded", "MCP", "Hooks", "Guidance", "Resumes", "Handoff", "Checked on"]
    before, _, rest = PAGE.read_text().partition(MARK)
    after = rest.partition("\n## ")[2]
    return f"{before}{MARK}\n\n{markdown(header, map(row, agents.every()))}\n\n## {after}"
