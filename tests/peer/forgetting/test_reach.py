"""How far forgetting reaches, and what it must leave, with the machines in this process."""

from crdt.sessions import Parent
from peer.forgetting.service import Forgetting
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
        await machine.machine.service(Forgetting).enforce()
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
    await laptop.machine.service(Forgetting).enforce()
    assert laptop.log.fingerprint() == fingerprint
