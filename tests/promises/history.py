"""Filling a machine with every kind of memory, with a marker in every text field."""

import json
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.e2e.clients import make_project
from tests.support.transcripts import write_session

# Text that stands beside the markers, so that a question can be aimed at them without holding one.
TOPIC = "kiln glaze thermocouple"
ERROR = "ModuleNotFoundError: No module named 'glaze'"
FAILING_COMMAND = "npm run --silent --workspace pottery glaze"
FILE = "kiln.py"


class History(NamedTuple):
    """The ids of what one machine has written in the project `shop`."""

    session: str  # the agent's own id
    note: str
    deleted_note: str
    intention: str
    message: str
    task: str
    asset: str
    checkpoint: str
    pointer: str


def long_output(word):
    return "".join(f"line {number} of the firing log says {word}\n" for number in range(400))


async def capture_session(client, mark, session, checkout, minutes_ago=2):
    """Have capture read a transcript of a session that is still running."""
    source = f"{checkout}/{FILE}"
    steps = [
        ("user", f"Calibrate the {TOPIC} for {mark('prompt')}"),
        ("think", f"Perhaps {mark('thinking')} is the cause."),
        ("read", f"{checkout}/{mark('read')}.py", f"body = '{mark('body')}'"),
        ("run", f"pytest tests/test_kiln_{mark('command')}.py", f"{ERROR}\nValueError: {mark('error')} is cold", 1),
        ("run", f"pip install glaze {mark('remedy')}", f"Successfully installed {mark('output')}", 0),
        ("run", f"pytest tests/test_kiln_{mark('command')}.py", "1 passed", 0),
        ("run", FAILING_COMMAND, 'npm ERR! Missing script: "glaze"', 1),
        ("run", f"{FAILING_COMMAND}-{mark('replacement')}", "Done", 0),
        ("run", f"make lint-{mark('check')}", "Clean", 0),
        ("edit", f"{checkout}/{mark('path')}.py", "a = 1", "a = 2"),
        ("edit", source, f"heat = '{mark('old')}'", f"heat = '{mark('new')}'"),
        ("assistant", f"We decided to keep the {TOPIC} in {FILE}, because {mark('reply')} drifts when it is hot."),
        ("user", f"Next, always check {mark('request')} first."),
        ("run", "make fire", f"RuntimeError: the kiln {mark('failure')} cracked", 2),
    ]
    start = datetime.now(UTC) - timedelta(minutes=minutes_ago)
    path = write_session(client.home, "claude", steps, session=session, cwd=str(checkout), start=start)
    title = {"type": "custom-title", "customTitle": f"Kiln {mark('title')}", "sessionId": session}
    branch = "main" if session.startswith("second-") else mark("branch")  # a session's start tells of its own branch
    text = path.read_text().replace('"gitBranch":"main"', f'"gitBranch":"{branch}"')
    path.write_text(text + json.dumps(title) + "\n")
    await client.run("index")
    return path


async def fill_shop(client, mark, minutes_ago=2):
    """Write every kind of memory in the project `shop`. `mark` gives the word for a field, from the field's name."""
    name = client.home.name
    here = "--project", client.shop
    client.session = session = f"{name}-session"
    for repeat in "first", "second":  # some answers show only what recurs
        await capture_session(client, mark, f"{repeat}-{session}", client.shop, minutes_ago)
    await capture_session(client, mark, session, client.shop, minutes_ago)

    async def made(line, *words):
        return (await client.run(line, *words, *here))["id"]

    note = await made(f"remember --type decision --tag {mark('tag')}", f"The {TOPIC} needs {mark('note')}")
    await client.run("notes edit", note, f"The {TOPIC} needs {mark('edit')}")
    deleted_note = await made("remember", f"The kiln had {mark('deleted')}")
    await client.run("notes delete", deleted_note)
    await client.run(f"promote {session} --reason {mark('reason')}", f"The kiln taught {mark('lesson')}")
    intention = await made("intentions add", f"Vent {mark('intention')}", "--when", "kiln")
    await made("intentions add", "Vent it", "--when", f"after {mark('trigger')}")

    (client.shop / "GEMINI.md").write_text(f"# Kiln {mark('heading')}\n\nThe {TOPIC} follows {mark('document')}.\n")
    await client.run("ingest", *here)

    message = await made(f"broadcast --title {mark('headline')}", f"The kiln is at {mark('broadcast')}")
    task = await made(f"tasks add --title {mark('tasktitle')}", f"Clean the kiln of {mark('task')}")
    await client.run(f"tasks update {task} --note {mark('step')}")
    await client.run(f"tasks result {task} {mark('result')}")

    file = client.home / f"{mark('filename')}.txt"
    file.write_text(f"The {TOPIC} manual of the {name}: {mark('asset')}\n")
    asset = await made("asset add", file)
    await client.run(f"asset note {asset} {mark('assetnote')}")

    checkpoint = name  # the start of its name, which holds no marker
    await client.run(f"checkpoint new {checkpoint}-{mark('checkpoint')}", *here)
    await client.run(f"save {session} --to {checkpoint} --summary 'The kiln: {mark('summary')}'", *here)
    await client.run(f"save first-{session} --to {checkpoint}", *here)
    await client.run(f"checkpoint rewrite first-{session} 1 --reply {mark('rewrite')}", *here)

    pointer = await client.route("run", "make fire", long_output(mark("router")))
    return History(session, note, deleted_note, intention, message, task, asset, checkpoint, pointer)


async def fill_other_project(client, mark):
    """Make a project and a workspace that only this machine knows, and send a task from there to `shop`."""
    remote = f"git@example.com:dev/{mark('remote')}.git"
    checkout = make_project(client.home / mark("folder"), {"README": "A mill"}, remote)
    await capture_session(client, mark, f"{client.home.name}-elsewhere", checkout)
    await client.run(f"broadcast 'Fire the kiln for {mark('suggestion')}' --to", client.shop, "--project", checkout)
    await client.run("workspaces create", mark("workspace"))
    await client.run("projects move", checkout, mark("workspace"))
    await client.run("projects create", mark("project"))


async def add_to(client, theirs, mark):
    """Write on what another machine has made: these markers sit on things that are otherwise visible."""
    here = "--project", client.shop
    verdict = f"--state rejected --reason {mark('verdict')}"
    await client.run(f"promote {theirs.session} {verdict}", f"The kiln refuted {mark('refutation')}")
    await client.run(f"remember --replaces {theirs.note}", f"The {TOPIC} now needs {mark('correction')}", *here)
    await client.run(f"notes tag {theirs.note} {mark('theirtag')}")
    await client.run(f"tasks result {theirs.task} {mark('theirresult')}")
    await client.run(f"asset note {theirs.asset} {mark('theirassetnote')}")
    await client.run(f"save {theirs.session} --to {theirs.checkpoint} --summary {mark('theirsummary')}", *here)
    await client.run(f"checkpoint rename {theirs.checkpoint} {theirs.checkpoint}-{mark('renamed')}", *here)
    await client.run("projects rename", client.shop, mark("givenname"))
    await client.run("workspaces rename default", mark("defaultworkspace"))
