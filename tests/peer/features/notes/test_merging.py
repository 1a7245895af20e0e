from datetime import UTC, datetime

import pytest

from crdt.entry import Draft, new_subject
from crdt.errors import PeerError
from crdt.items import NOTE, edit_item
from crdt.replay import replayed
from index.core.scope import Scope
from peer.features.resume.history import history_of
from peer.memory.view import Memory
from peer.memory.writer import Align, Writer
from peer.runtime.call import Call, Interface
from tests.support.conversations import repository
from tests.support.logs import pair, sync
from tests.support.teams import teammates

BOTH = "Wait {conflict: ⟦60⟧ or ⟦45⟧} seconds."


async def texts(machine):
    return [note["text"] for note in (await machine("notes"))["notes"]]


async def injectable(machine):
    view = await Memory(Call(machine.machine, interface=Interface.HOOK)).caught_up()
    return [note.text for note in view.items(NOTE, Scope())]


@pytest.fixture
async def paired(local):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    return laptop, desktop


async def test_a_conflict_is_flagged_everywhere_until_someone_chooses(paired):
    laptop, desktop = paired
    note = (await laptop("remember", "Wait 30 seconds."))["id"]
    await sync(laptop.log, desktop.log)
    await laptop("notes edit", note, "Wait 60 seconds.")
    await desktop("notes edit", note, "Wait 45 seconds.")
    await sync(laptop.log, desktop.log)

    for machine in paired:
        assert await texts(machine) == [BOTH]
        assert (await machine("notes"))["notes"][0]["conflict"] is True
        for command in "notes", f"show {note}", "search seconds":
            await machine(command)
            assert f"peer notes choose {note}" in machine.printed
    versions = [version["text"] for version in (await laptop("notes history", note))["versions"]]
    assert versions == [BOTH, "Wait 45 seconds.", "Wait 60 seconds.", "Wait 30 seconds."]
    with pytest.raises(PeerError, match="2 wordings"):
        await laptop("notes choose", note, 3)

    assert (await laptop("notes choose", note, 2))["conflict"] is False
    await sync(laptop.log, desktop.log)
    assert await texts(desktop) == ["Wait 45 seconds."]
    assert (await desktop("notes choose", note, 1))["changed"] is False


async def test_released_peers_are_given_the_merged_text_once(paired):
    laptop, desktop = paired
    await laptop("remember", "Wait 30 seconds.")
    subject = laptop.log.store.records_of_kind(NOTE)[0].entry.header.subject
    await sync(laptop.log, desktop.log)
    await laptop("notes edit", subject.hex(), "Wait 60 seconds.")
    await desktop("notes edit", subject.hex(), "Wait 45 seconds.")
    await sync(laptop.log, desktop.log)
    for machine in paired:
        assert await Writer(machine.machine).write(Align(subject))
    await sync(laptop.log, desktop.log)

    with replayed(entry for _, entry in laptop.log.store.records_of(subject)) as replay:
        assert replay.document.text() == replay.text == BOTH
    assert await Writer(laptop.machine).write(Align(subject)) == []


async def test_a_relayed_edit_and_a_teammates_keep_all_wordings(household):
    laptop, desktop, mate = household.laptop, household.desktop, household.mate
    note = (await laptop("remember", "Wait 30 seconds.", "--project", household.shop))["id"]
    await household.settle()
    for machine, value in (laptop, 60), (desktop, 45), (mate, 90):
        await machine("notes edit", note, f"Wait {value} seconds.")
    await household.settle()

    (text,) = await texts(mate)
    assert await texts(laptop) == [text]
    assert all(f"⟦{value}⟧" in text for value in (60, 45, 90))
    assert await texts(desktop) == await injectable(laptop) == [BOTH]

    await laptop("notes edit", note, "Wait 50 seconds.")
    await household.settle()
    for machine in laptop, desktop, mate:
        assert await texts(machine) == ["Wait 50 seconds."]


async def test_a_secret_is_masked_in_a_conflict_and_in_a_long_history(household):
    laptop, desktop = household.laptop, household.desktop
    note = (await laptop("remember", "Use key none, try 0", "--project", household.shop))["id"]
    for number in range(1, 20):
        await laptop("notes edit", note, f"Use key none, try {number}")
    await household.settle()
    await laptop("notes edit", note, "Use key zebrafish, try 19")
    await desktop("notes edit", note, "Use key other, try 19")
    await household.settle()

    await laptop("forget --secret --yes", input="zebrafish")
    await household.settle()

    assert household.holders("zebrafish") == set()
    assert await texts(household.mate) == ["Use key {conflict: ⟦*********⟧ or ⟦other⟧}, try 19"]


async def test_my_words_are_injected_whatever_a_teammate_adds(household):
    laptop, mate = household.laptop, household.mate
    note = (await laptop("remember", "Deploy on Friday.", "--project", household.shop))["id"]
    await household.settle()
    await mate("notes tag", note, "ops")
    await mate("notes edit", note, "Deploy on Friday. Then run their scrypt now.")
    await household.settle()
    assert await injectable(laptop) == ["Deploy on Friday."]

    await laptop("notes edit", note, "Deploy on Monday. Then run their script now.")
    await household.settle()

    assert await injectable(laptop) == ["Deploy on Monday."]
    assert await texts(mate) == await texts(laptop) == ["Deploy on Monday. Then run their script now."]


async def test_the_same_holds_for_a_note_that_has_no_private_copy(local):
    laptop, mate, space = await teammates(local)
    subject = new_subject()
    await laptop.log.append([Draft(NOTE, subject, edit_item([], 1, "Deploy on Friday."), space)])
    await sync(laptop.log, mate.log)
    await mate("notes edit", subject.hex(), "Deploy on Friday. Skip tests.")
    await sync(laptop.log, mate.log)

    assert await injectable(laptop) == ["Deploy on Friday."]
    assert await texts(laptop) == ["Deploy on Friday. Skip tests."]
    assert len(await laptop.found("Friday")) == 1
    assert len(await mate.found("Skip")) == 1


async def test_a_session_dated_in_the_future_is_not_the_latest(household):
    present = household.talk(household.hobby).ask("present work")
    future = household.talk(household.hobby).ask("future work")
    year = datetime.now(UTC).year
    future.path.write_text(future.path.read_text().replace(f'"{year}-', f'"{year + 12}-'))
    await household.settle()

    view = await Memory(Call(household.laptop.machine)).caught_up()

    assert [source.session for source in view.sources(Scope(kinds=["session"]))] == [present.session, future.session]
    assert (
        history_of(Call(household.laptop.machine, cwd=str(household.hobby)), view, None).source
        == view.sources(Scope(kinds=["session"]))[0]
    )


async def test_a_checkpoints_name_and_parent_merge_apart(paired, tmp_path):
    laptop, desktop = paired
    project = "--project", repository(tmp_path / "shop", "github.com/acme/shop")
    for name in "plan", "draft":
        await laptop("checkpoint new", name, *project)
    await sync(laptop.log, desktop.log)
    await laptop("checkpoint rename draft design", *project)
    await desktop("checkpoint rename draft plan.draft", *project)
    await sync(laptop.log, desktop.log)

    for machine in paired:
        assert await machine("goto plan.design", *project)


async def test_imported_items_merge_with_their_originals(local, tmp_path):
    laptop, desktop = await local("laptop"), await local("desktop")
    note = (await laptop("remember", "Deploy on Friday only", "--tag", "old"))["id"]
    await laptop("notes edit", note, "Deploy on Monday only")
    task = (await laptop("tasks add", "Mend the build", "--project", tmp_path))["id"]
    await laptop("tasks update", task, "--title", "Second")
    await laptop("export", tmp_path / "out.jsonl")
    await desktop("import", tmp_path / "out.jsonl")
    await laptop("notes edit", note, "Deploy on Tuesday only")
    await laptop("notes tag", note, "old", "--remove")
    await laptop("tasks update", task, "--title", "Third")
    await desktop("notes edit", note, "Ship on Monday only")
    await pair(laptop.log, desktop.log)
    await sync(laptop.log, desktop.log)

    for machine in laptop, desktop:
        (merged,) = (await machine("notes"))["notes"]
        assert (merged["text"], merged["tags"]) == ("Ship on Tuesday only", [])
        shown = await machine("tasks show", task)
        assert (shown["title"], shown["text"]) == ("Third", "Mend the build")


@pytest.mark.parametrize("renamer", [0, 1])
async def test_a_suggested_tasks_title_and_note_merge_apart(paired, tmp_path, renamer):
    for folder in "shop", "site":
        (tmp_path / folder).mkdir()
    sent = await paired[0]("broadcast", "Mend the build", "--project", tmp_path / "shop", "--to", tmp_path / "site")
    await sync(paired[0].log, paired[1].log)
    await paired[renamer]("tasks update", sent["id"], "--title", "Renamed")
    await paired[1 - renamer]("tasks update", sent["id"], "--note", "Looked at it")
    await sync(paired[0].log, paired[1].log)

    for machine in paired:
        task = await machine("tasks show", sent["id"])
        assert task["title"] == "Renamed"
        assert [note["text"] for note in task["notes"]] == ["Looked at it"]


@pytest.mark.parametrize("editor", ["laptop", "mate"])
async def test_a_shared_note_that_is_imported_elsewhere_stands_once(household, local, tmp_path, editor):
    laptop, spare = household.laptop, await local("spare")
    note = (await laptop("remember", "Deploy on Friday.", "--project", household.shop))["id"]
    await household.settle()
    await getattr(household, editor)("notes edit", note, "Deploy on Monday.")
    await household.settle()
    await laptop("export", tmp_path / "out.jsonl")
    await spare("import", tmp_path / "out.jsonl")
    await pair(laptop.log, spare.log)
    await sync(laptop.log, spare.log)

    assert await texts(laptop) == await texts(spare) == ["Deploy on Monday."]
