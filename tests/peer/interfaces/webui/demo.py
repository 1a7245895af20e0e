"""A made-up year of work on three machines, for screenshots.

`python -m tests.peer.interfaces.webui.demo FOLDER` leaves it running.
"""

import json
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from tests.peer.interfaces.webui.browser import page_client
from tests.peer.interfaces.webui.demo_sessions import CHORES, STORIES
from tests.support.machines import Machines
from tests.support.transcripts import write_session

SHARES = {"laptop": 5, "desktop": 3, "build-box": 1}


def _folder(machine, project):
    folder = machine.home / "code" / project
    if not folder.exists():
        folder.mkdir(parents=True)
        for arguments in ["init", "-q"], ["remote", "add", "origin", f"https://example.com/demo/{project}.git"]:
            subprocess.run(["git", *arguments], cwd=folder, env=machine.environment, check=True)
    return folder


def _write(machine, agent, project, steps, age, session=None, rng=None):
    start, cwd = datetime.now(UTC) - age, str(_folder(machine, project))
    write_session(machine.home, agent, steps, session=session, cwd=cwd, start=start, rng=rng)


def _history(machines):
    rng = random.Random(1)
    for day in range(12, 365):
        weekend = (datetime.now(UTC) - timedelta(days=day)).weekday() > 4
        for _ in range(int(rng.expovariate(1) * (0.5 if weekend else 3.2 - day / 200))):
            project, task, command = rng.choice(CHORES)
            work = [("run", command, "ok", 0), ("edit", "src/app.py", "old", "new")] * rng.randint(1, 4)
            steps = [("user", task), *work, ("assistant", "Done, and the checks pass.")]
            machine = machines[rng.choices(list(SHARES), list(SHARES.values()))[0]]
            _write(machine, rng.choice(["claude", "claude", "codex"]), project, steps, timedelta(days=day), rng=rng)
    for name, (machine, agent, project, hours, steps) in STORIES.items():
        _write(machines[machine], agent, project, steps, timedelta(hours=hours), session=f"demo-{name}")


def _checkpoints(rest):
    def do(name, /, **given):
        rest.post(name, project="shop", **given)

    do("checkpoint/template", stages="design, build, launch")
    saved = {
        "design": ["schema", "currency"],
        "design-2": ["events"],
        "build": ["cart", "flaky", "tax"],
        "build.payments": ["idempotency", "webhooks"],
        "build.emails": ["receipt"],
    }
    for name, sessions in saved.items():
        do("checkpoint/new", name=name, at="design" if name == "design-2" else None)
        for session in sessions:
            do("save", session=f"demo-{session}")
    do("link", one="design", other="build")
    do("checkpoint/skip", session="demo-flaky")
    do("goto", name="build.payments")


def _line(laptop, desktop):
    def agent(machine, project, variable, session):
        return partial(machine.json, cwd=_folder(machine, project), env={variable: session})

    claude = agent(laptop, "shop", "CLAUDE_CODE_SESSION_ID", "demo-webhooks")
    codex = agent(desktop, "billing-api", "CODEX_THREAD_ID", "demo-charges")
    claude("remember", "Money is always **integer cents**, never floats.", "--tag", "money")
    codex("remember", "The sandbox gateway sends each event twice, on purpose.", "--tag", "gateway")
    (policy := laptop.home / "refund-policy.md").write_text("# Refunds\n\nA refund goes back to the card that paid.\n")
    claude("asset", "note", claude("asset", "add", policy)["id"], "Turned its rules into tests/test_refunds.py.")
    task = claude("tasks", "add", "Stop the double charges")["id"]
    claude("tasks", "claim", task)
    claude("tasks", "result", task, "Events are now deduplicated by their id")
    text = "`POST /charges` now needs an `Idempotency-Key` header. Requests without one get a 400."
    codex("broadcast", text, "--title", "Send an idempotency key with each charge", "--to", "shop")
    claude("broadcast", "Seen. I will add the key in `gateway.py` once the tests pass.")


def _arrange(rest):
    rest.post("workspaces/rename", workspace="default", name="Store")
    rest.post("workspaces/create", name="Platform")
    for project in "infra", "docs-site":
        rest.post("projects/move", project=project, workspace="Platform")
    rest.post("space/create", name="payments-team")


def make_demo(machines):
    """Return the laptop, which is linked to the desktop. The third machine is switched off."""
    made = {name: machines(name) for name in SHARES}
    laptop, desktop, build_box = made.values()
    _history(made)
    laptop.configure("[checkpoints]\nbudget = 560\n")
    for other in desktop, build_box:
        laptop.pair_with(other)
        other.run("index")
    laptop.run("index")
    laptop.run("sync")
    build_box.stop()
    rest = page_client(laptop)
    _arrange(rest)
    _checkpoints(rest)
    start = {"hook_event_name": "SessionStart", "session_id": "demo-webhooks", "cwd": str(_folder(laptop, "shop"))}
    laptop.run("hook", "claude", input=json.dumps(start))
    _line(laptop, desktop)
    return laptop


if __name__ == "__main__":
    print(make_demo(Machines(Path(sys.argv[1]).resolve())).run("ui", "--no-open").stdout, end="")
