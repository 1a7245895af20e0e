"""What is forgotten is left in no file of the data folder, on any machine.

A marker goes into every kind of memory, and then into every text that any command, route, tool or hook takes.
"""

from contextlib import closing

import pytest

from crdt.clock import wall_ms
from crdt.quarantine import QUARANTINE_MS
from crdt.store import Store
from peer import home
from peer.memory.erasure.service import Erasure
from peer.memory.local_state import LocalFiles, declaration_of, declared
from peer.memory.unrestricted import UnrestrictedMemory
from peer.runtime.call import Call
from peer.runtime.operation import Access, operations, tools
from tests.promises.arguments import argument_sets, hook_payloads, runnable, values_for
from tests.promises.clients import exchange, paired_machines
from tests.promises.history import FILE, TOPIC, capture_session, fill_other_project, fill_shop, long_output
from tests.support.agents import Session, checkout
from tests.support.mcp import Agent
from tests.support.remains import remains
from tests.support.transcripts import write_session

MARKER = "wombatlantern"
BYSTANDER = "marmalade"  # in a note of no project, which must outlive every case

# Commands whose text belongs to no session, note or project, so that only `forget --secret` can reach it.
OUTSIDE_ANY_PROJECT = "workspaces", "projects"
# The last words of commands after which others would find nothing to write to. They are run last, in this order.
RUN_LAST = ["remove", "close", "merge", "delete"]


def mark(field):
    return f"{MARKER}-{field}"


def _turn(operation):
    last_word = operation.name.split()[-1]
    return RUN_LAST.index(last_word) if last_word in RUN_LAST else -1


async def call_everything(client, history, *, only_in_shop):
    """Give the marker to every operation and tool. Return the writes that never succeeded."""
    values = values_for(client, [history], texts=[f"The {TOPIC} says {MARKER}"], names=[MARKER])
    values["tag"] = values["tags"] = [MARKER]
    for command in "checkpoint new", "projects create", "projects rename", "workspaces create", "workspaces rename":
        values[f"{command}: name"] = [mark(command.replace(" ", "-"))]  # a name can be taken only once
    values["workspaces rename: workspace"] = [mark("workspaces-create")]
    values["workspaces delete: workspace"] = [mark("workspaces-rename")]
    values["workspaces merge: workspace"] = [mark("workspace")]
    values["workspaces: into"] = values["workspace"]
    values["projects merge: into"] = [mark("project")]
    values["projects gather: into"] = [f"/gone/first/{mark('lost')}"]
    chosen = runnable(operations())
    if only_in_shop:
        chosen = [operation for operation in chosen if not operation.name.startswith(OUTSIDE_ANY_PROJECT)]
    await client.open_mcp()
    calls = [(client.tool, tool) for tool in tools().values()] + [(client.command, command) for command in chosen]
    calls.sort(key=lambda call: _turn(call[1]))
    failing = []
    for send, operation in calls:
        argument_lists = argument_sets(operation, values)
        if only_in_shop:
            argument_lists = [given for given in argument_lists if not {"everywhere", "workspace"} & given.keys()]
        if operation.access is Access.READ:  # a question may be kept too, but only one that holds the marker matters
            argument_lists = [given for given in argument_lists if MARKER in str(given)][:2]
        answers = [await send(operation, given) for given in argument_lists]
        if operation.access is not Access.READ and not any(answer.succeeded for answer in answers):
            failing.append(f"{operation.name}: {answers[0].text}")
    return failing


async def call_endpoints(client):
    agent, _ = await client.open_api()
    async with agent.post("/v1/register", json={"agent": "chatgpt", "name": MARKER, "project": "shop"}) as response:
        headers = {"Peer-Session": (await response.json())["session"], "Idempotency-Key": MARKER}
    for path, options in {
        "/v1/remember": {"json": {"text": MARKER}},
        "/v1/broadcast": {"json": {"text": MARKER}},
        "/v1/asset/upload": {"params": {"name": f"{MARKER}.txt"}, "data": f"Uploaded {MARKER}"},
    }.items():
        async with agent.post(path, headers=headers, **options) as response:
            assert response.ok, await response.text()


async def pass_through_every_feature(client, *, only_in_shop):
    client.local.configure("[router]\ntools = true\n")
    history = await fill_shop(client, mark)
    if not only_in_shop:  # here the marker also names a folder, a remote and a workspace
        await fill_other_project(client, mark)
        for name in "first", "second":
            await capture_session(client, mark, name, f"/gone/{name}/{mark('lost')}")
    transcript = write_session(
        client.home / "elsewhere", "codex", [("user", f"Imported {MARKER}")], cwd=str(client.shop)
    )
    transcript.rename(client.home / "import.jsonl")

    for tool, label in ("run", f"echo {MARKER}"), ("read", str(client.shop / FILE)), ("grep", MARKER), ("digest", ""):
        assert await client.route(tool, label, long_output(MARKER))
    await capture_session(client, mark, "hooked", client.shop)
    client.session = "hooked"
    prompts = [f"How is the {TOPIC} calibrated? {MARKER}", f"Remember to say {MARKER} when we deploy"]
    told = [
        await client.hook(payload)
        for payloads in hook_payloads(client, prompts, MARKER).values()
        for payload in payloads
    ]
    assert MARKER in "".join(told)
    await call_endpoints(client)
    failing = await call_everything(client, history, only_in_shop=only_in_shop)
    assert not failing, f"The marker has not passed through these, whose arguments need mending: {failing}"


async def forget_secret(client):
    await client.run("forget --secret --yes", input=MARKER)


async def forget_project(client):
    await client.run("forget --yes --project", client.shop)


async def forget_by_id(client):
    view = await UnrestrictedMemory(Call(client.machine)).caught_up()
    bystanders = await client.local.found(BYSTANDER)
    ids = {source.subject.hex() for source in view.copies()}
    await client.run("forget --yes", *(id for id in ids if not id.startswith(tuple(bystanders))))


def undeclared_state(folder):
    """Return the topics and files in a data folder that no `state.py` declares, and that forgetting so cannot know."""
    with closing(Store.open(folder / home.LOG)) as store:
        topics = [f"the topic {name}" for name in store.local_topics() if not declaration_of(name)]
    names = tuple(files.name for files in declared(LocalFiles))
    return topics + [f"the file {path.name}" for path in folder.iterdir() if not path.name.startswith(names)]


@pytest.mark.parametrize("forget", [forget_secret, forget_project, forget_by_id])
async def test_a_marker_that_passed_through_every_feature_is_left_in_no_file(tmp_path, forget):
    async with paired_machines(tmp_path) as (laptop, desktop):
        await laptop.run("remember", BYSTANDER)
        await pass_through_every_feature(laptop, only_in_shop=forget is not forget_secret)
        await exchange(laptop, desktop)
        assert undeclared_state(laptop.data) == [], "Declare it in the state.py of the package that writes it."
        assert {"log.db", "text index", "audit.jsonl"} < remains(laptop, MARKER)
        assert {"log.db", "text index"} <= remains(desktop, MARKER)

        # Asked on the desktop, so that the laptop has to erase what it wrote from what it is sent.
        await forget(desktop)
        await exchange(laptop, desktop)
        laptop.machine.log.now = lambda: wall_ms() + QUARANTINE_MS  # it is so much that the laptop keeps it that long
        for machine in laptop, desktop:
            await machine.machine.service(Erasure).enforce()

        assert remains(laptop, MARKER) == set()
        assert remains(desktop, MARKER) == set()
        assert await laptop.local.found(BYSTANDER)
        assert undeclared_state(laptop.data) == []
        assert undeclared_state(desktop.data) == []


def test_the_background_peer_keeps_only_declared_state(machines):
    """The machines above run no background work, and that keeps state of its own."""
    laptop, desktop = machines.paired("laptop", "desktop")
    session = Session(laptop, checkout(laptop, "shop"))
    session.prompt()
    session.run("broadcast", "The kiln is hot")
    Agent(laptop).call("recall", query="kiln")
    laptop.run("mailbox", "add", laptop.home / "mailbox")
    laptop.run("mailbox", "sync")
    desktop.run("sync")

    for machine in laptop, desktop:
        machine.stop()
        assert undeclared_state(machine.data) == []
