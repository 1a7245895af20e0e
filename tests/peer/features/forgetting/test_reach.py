"""How far forgetting reaches, and what it must leave, with the machines in this process."""

import pytest
from msgspec import structs

from crdt.entry import LOCAL, PERSONAL
from crdt.sessions import Parent, Place
from peer.memory.erasure.service import Erasure
from tests.support.logs import pair, sync
from tests.support.memory import session
from tests.support.remains import remains

SECRET = "wombatlantern7"


async def test_a_subagent_that_had_not_synced_yet_goes_with_its_session(local):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    await desktop.log.append([session("main", ["quokkaberry"]), session("other", ["marmalade"])])
    await sync(laptop.log, desktop.log)
    await desktop.log.append([session("helper", ["quokkaberry again"], parent=Parent("main", "subagent"))])
    await desktop.log.append([session("deeper", ["quokkaberry still"], parent=Parent("helper", "subagent"))])

    await laptop("forget main --yes")
    for machine in desktop, laptop:
        await sync(laptop.log, desktop.log)
        await machine.machine.service(Erasure).enforce()
        assert not remains(machine, "quokkaberry") and await machine.found("marmalade") == ["other"]


async def test_masking_a_task_keeps_the_message_that_suggested_it(local):
    laptop = await local()
    await laptop.log.append([session("a", ["one"]), session("b", ["two"], project="mill")])
    for text in f"rotate {SECRET}", "grind the flour":
        task = (await laptop("broadcast --project shop --to mill", text))["task"]
        await laptop("tasks update", task, "--note", f"I used {SECRET}")

    await laptop("forget --secret --yes", input=SECRET)

    titles = sorted(task["title"] for task in (await laptop("tasks --project mill"))["tasks"])
    assert titles == ["grind the flour", f"rotate {'*' * len(SECRET)}"] and not remains(laptop, SECRET)
    fingerprint = laptop.log.fingerprint()
    await laptop.machine.service(Erasure).enforce()
    assert laptop.log.fingerprint() == fingerprint


async def in_every_feature(machine, word, space=PERSONAL):
    """Put a word into each kind of memory of the project `shop`."""
    (shop := machine.home / "shop").mkdir(exist_ok=True)
    for name in "AGENTS.md", "spec.txt":
        (shop / name).write_text(f"# Rules\n\nAlways say {word} first.\n")
    main = session("main", [f"say {word}"], place=Place(str(shop)), title=word)
    await machine.log.append([structs.replace(main, space=space)])
    here = "--project", shop
    asset = (await machine("asset add", shop / "spec.txt", *here))["id"]
    await machine(f"asset note {asset} 'read {word}'")
    await machine("notes delete", (await machine(f"remember 'deleted {word}' --tag {word}", *here))["id"])
    await machine(f"promote main 'learnt {word}'")
    await machine(f"broadcast 'told {word}'", *here)
    await machine("tasks update", (await machine(f"tasks add 'do {word}'", *here))["id"], "--note", word)
    await machine(f"intentions add 'recall {word}' --when deploy", *here)
    await machine(f"checkpoint new {word}", *here)
    await machine(f"save main --summary 'about {word}'", *here)
    await machine("ingest", *here)
    await machine("projects rename", shop, word)


@pytest.mark.parametrize("what", ["--secret", f"--project {SECRET}"])
async def test_forgetting_reaches_every_feature_on_both_machines(local, what):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    await in_every_feature(laptop, SECRET)
    await sync(laptop.log, desktop.log)

    await desktop(f"forget {what} --yes", input=SECRET)
    await sync(laptop.log, desktop.log)
    await laptop.machine.service(Erasure).enforce()

    assert remains(laptop, SECRET) == remains(desktop, SECRET) == set()


async def test_no_feature_sends_anything_of_a_local_project(local):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    await laptop("space assign sho? local")
    await in_every_feature(laptop, SECRET, LOCAL)
    await sync(laptop.log, desktop.log)
    assert remains(laptop, SECRET) and not remains(desktop, SECRET)
