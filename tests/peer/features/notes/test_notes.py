import pytest

from crdt.entry import PERSONAL, Draft, new_subject
from crdt.errors import PeerError
from crdt.items import NOTE, edit_item
from index.search.signals.uses import HALF_LIFE_MS, Uses, weight
from tests.support.logs import sync
from tests.support.machines import eventually
from tests.support.teams import teammates
from tests.support.transcripts import write_session

SESSION = "5e55109a-0000-4000-8000-000000000002"
TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "F6g7H8"


def texts(machine, *flags):
    return [note["text"] for note in machine.json("notes", *flags)["notes"]]


def test_a_notes_life(laptop):
    note = laptop.json("remember", "Staging needs the VPN", "--tag", "infra,#ops", "--type", "policy")["id"]
    laptop.run("remember", "-", "--tag", TOKEN, input=f"\ufeffdeploy with {TOKEN}\r\n")

    assert texts(laptop, "--tag", "ops") == texts(laptop, "--type", "policy") == ["Staging needs the VPN"]
    assert TOKEN not in laptop.run("notes", "--json").stdout
    assert texts(laptop)[0].startswith("deploy with [REDACTED")
    assert laptop.json("notes", "tag", note, "ops", "--remove")["tags"] == ["infra"]
    assert [hit["id"] for hit in laptop.hits("infra")] == [note]

    opened = laptop.json("notes", "--tag", "infra")["notes"][0]["version"]
    laptop.run("notes", "edit", note, "Staging needs the office VPN")
    late = laptop.json("notes", "edit", note, "Since May, Staging needs the VPN", "--version", opened)
    assert late["text"] == "Since May, Staging needs the office VPN"
    assert laptop.json("notes", "history", note)["versions"][-1]["text"] == "Staging needs the VPN"

    laptop.run("notes", "delete", f"`{note[:6]}`")
    assert not laptop.hits("VPN")
    assert len(texts(laptop)) == 1
    assert texts(laptop, "--deleted") == [late["text"]]
    laptop.run("notes", "restore", note)
    assert laptop.hits("VPN")

    for arguments, cause in [
        (("remember", " "), "needs some text"),
        (("remember", "x", "--project", "nowhere"), "No project is called"),
        (("notes", "edit", note), "no terminal"),
        (("promote", note, "--by", note), "itself"),
    ]:
        assert cause in laptop.run(*arguments, check=False).stderr


def test_edits_made_apart_both_stand_and_a_correction_leads_everywhere(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    steps = [("user", "which queue for the invoice jobs?"), ("assistant", "We decided to use RabbitMQ for invoices.")]
    write_session(laptop.home, "claude", steps, session=SESSION)
    note = laptop.json("remember", "Deploys go out on Tuesday")["id"]
    laptop.run("index")
    laptop.run("sync")

    desktop.stop()
    laptop.run("notes", "edit", note, "Deploys go out on Tuesday morning")
    laptop.stop()
    desktop.run("notes", "edit", note, "Small deploys: Deploys go out on Tuesday")
    laptop.run("sync")
    assert texts(laptop) == texts(desktop) == ["Small deploys: Deploys go out on Tuesday morning"]

    promoted = laptop.json("promote", SESSION)
    assert "RabbitMQ" in promoted["text"]
    assert promoted["state"] == "accepted"
    fingerprint = laptop.json("status")["fingerprint"]
    again = laptop.json("promote", SESSION)
    assert (again["id"], again["changed"], laptop.json("status")["fingerprint"]) == (promoted["id"], False, fingerprint)
    assert [hit["kind"] for hit in laptop.hits("RabbitMQ")] == ["note", "session"]
    twin = laptop.json("remember", "Use RabbitMQ for the invoice jobs queue", "--project", "shop")["id"]
    assert laptop.json("promote", twin)["overlaps"] == [promoted["id"]]
    laptop.run("notes", "delete", twin)

    laptop.run("sync")
    desktop.run("promote", SESSION, "--state", "rejected", "--reason", "it lost messages")
    desktop.run("sync")
    assert all("rejected on 20" in hit["marks"][0] for hit in laptop.hits("RabbitMQ"))
    assert laptop.hits("RabbitMQ")[0]["marks"][0].endswith(": it lost messages")

    correction = desktop.json("remember", "Postgres holds the jobs now", "--replaces", SESSION)["id"]
    desktop.run("sync")
    laptop.run("rebuild")
    first, *rest = laptop.hits("RabbitMQ")
    assert first["id"] == correction
    assert len(rest) == 2
    assert all(f"superseded by {correction}" in hit["marks"][0] for hit in rest)


def test_a_note_that_is_read_rises(laptop):
    older, newer = (laptop.json("remember", f"The kiln fires at {heat}")["id"] for heat in (900, 950))
    assert [hit["id"] for hit in laptop.hits("kiln")] == [newer, older]
    laptop.run("show", older)
    eventually(lambda: [hit["id"] for hit in laptop.hits("kiln")] == [older, newer])


@pytest.mark.parametrize("count", [0, 1, 10, 10**6])
@pytest.mark.parametrize("age", [-HALF_LIFE_MS, 0, HALF_LIFE_MS, 100 * HALF_LIFE_MS])
def test_use_and_age_move_a_hit_within_bounds_and_accepted_notes_never_fade(count, age):
    assert 0.95 <= weight(Uses(count), 0, age, lasting=False) <= weight(Uses(count), 0, age, lasting=True) <= 1.2
    assert weight(Uses(count), 0, age, lasting=True) >= 1
    assert (weight(Uses(), 0, age, lasting=False) < 1) == (age > 0)


async def test_a_correction_that_is_refused_leaves_no_note(local):
    laptop = await local()
    message = (await laptop("broadcast 'Deploys are frozen'"))["id"]
    with pytest.raises(PeerError, match="not a note"):
        await laptop("remember 'Deploys are open' --replaces", message)
    assert not (await laptop("notes"))["notes"]


async def test_an_edit_keeps_the_words_that_its_caller_may_not_see(local):
    laptop, mate, space = await teammates(local)
    await laptop("space assign * team")
    subject = new_subject()
    start = edit_item([], 1, "Deploy on Tuesday")
    await laptop.log.append([Draft(NOTE, subject, start, PERSONAL), Draft(NOTE, subject, start, space)])
    await sync(laptop.log, mate.log)
    await mate("notes edit", subject.hex(), "Unless frozen: Deploy on Tuesday")
    await sync(laptop.log, mate.log)
    laptop.configure('[trust]\nsearch = ["own"]\n')
    seen = await laptop("notes tag", subject.hex(), "ops")
    assert seen["text"] == "Deploy on Tuesday"

    edited = await laptop("notes edit", subject.hex(), "Deploy on Monday")
    await sync(laptop.log, mate.log)

    assert edited["text"] == "Deploy on Monday"
    assert [note["text"] for note in (await mate("notes"))["notes"]] == ["Unless frozen: Deploy on Monday"]
