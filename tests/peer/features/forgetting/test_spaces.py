"""Forgetting across spaces: from a machine outside them, after leaving one, and by project or age."""

from itertools import pairwise

from msgspec import structs

from crdt.entry import LOCAL
from crdt.log import statement_draft
from crdt.membership import founding, missing_cards, revocations
from crdt.quarantine import BULK_SUBJECTS
from crdt.roster import Admission
from crdt.sessions import Parent, Place
from peer.memory.erasure.service import Erasure
from tests.support.conversations import repository
from tests.support.logs import pair, sync
from tests.support.memory import DAY, NOW, session
from tests.support.remains import remains


async def settle(*machines):
    """Let each machine sync with the next and finish its erasing, until the news has gone round."""
    for _ in range(2):
        for machine, following in pairwise(machines):
            await sync(machine.log, following.log)
            for synced in machine, following:
                await synced.machine.service(Erasure).enforce()


async def household(local):
    """Return a desktop, a laptop and a teammate, and a space that only the last two are in."""
    desktop, laptop, mate = await local("desktop"), await local("laptop"), await local("mate")
    await pair(laptop.log, desktop.log)
    space, drafts = founding(laptop.log, "team")
    await laptop.log.append([*drafts, statement_draft(Admission(mate.log.me), space)])
    await mate.log.accept(laptop.log.proof(space))
    await mate.log.append(missing_cards(mate.log))
    return desktop, laptop, mate, space


async def shared_session(laptop, space, name="main", text="quokkaberry"):
    draft = session(name, [text])
    await laptop.log.append([draft, structs.replace(draft, space=space)])


async def test_a_machine_outside_a_space_forgets_the_shared_and_the_local_copy(local):
    desktop, laptop, mate, space = await household(local)
    await shared_session(laptop, space)
    await shared_session(laptop, space, "other", "marmalade")
    await laptop.log.append([structs.replace(session("main", ["quokkaberry at home"], position=1), space=LOCAL)])
    await settle(desktop, laptop, mate)
    assert remains(mate, "quokkaberry")

    await desktop("forget main --yes")
    await settle(desktop, laptop, mate)

    for machine in desktop, laptop, mate:
        assert not remains(machine, "quokkaberry")
        assert await machine.found("marmalade") == ["other"]
    fingerprint = laptop.log.fingerprint()
    await settle(desktop, laptop, mate)
    assert laptop.log.fingerprint() == fingerprint, "a tombstone was repeated twice"


async def test_a_secret_is_masked_in_a_space_that_the_forgetting_machine_is_not_in(local):
    desktop, laptop, mate, space = await household(local)
    await shared_session(laptop, space, text="greet wombatlantern7 with marmalade")
    await settle(desktop, laptop, mate)

    await desktop("forget --secret --yes", input="wombatlantern7")
    await settle(desktop, laptop, mate)

    assert not remains(mate, "wombatlantern7")
    assert await mate.found("marmalade") == ["main"]


async def test_a_teammate_is_out_of_reach_after_leaving_the_space(local):
    _, laptop, mate, space = await household(local)
    await shared_session(laptop, space)
    await settle(laptop, mate)
    await laptop.log.append(revocations(laptop.log, laptop.log.me, space))
    await laptop.log.append([session("later", ["marmalade"])])

    result = await laptop("forget main --yes")

    assert result["unreachable"] == [{"machine": "mate", "space": "team", "cause": "left"}]
    assert "mate" not in result["untold"]
    assert "Out of reach: mate" in laptop.printed
    assert not remains(laptop, "quokkaberry")
    (listed,) = (await laptop("forget --list"))["forgotten"]
    assert listed["unreachable"] == result["unreachable"]
    assert "mate" not in listed["untold"]
    assert (await laptop("forget later --yes"))["unreachable"] == []


async def test_a_revoked_machine_is_out_of_reach_only_for_what_it_could_receive(local):
    _, laptop, mate, space = await household(local)
    await shared_session(laptop, space)
    await settle(laptop, mate)
    await laptop.log.append(revocations(laptop.log, mate.log.me, space))
    await shared_session(laptop, space, "later")

    assert (await laptop("forget main --yes"))["unreachable"] == [
        {"machine": "mate", "space": "team", "cause": "parted"}
    ]
    assert (await laptop("forget later --yes"))["unreachable"] == []


async def test_tombstones_that_are_repeated_in_bulk_leave_the_bodies_in_quarantine(local):
    desktop, laptop, _, _ = await household(local)
    names = [f"session{number}" for number in range(BULK_SUBJECTS + 1)]
    for name in names:
        await shared_session(laptop, LOCAL, name)
    await settle(desktop, laptop)

    assert (await desktop("forget --yes", *names))["quarantined_elsewhere"]
    await settle(desktop, laptop)

    assert await laptop.found("quokkaberry") == []
    assert len(laptop.log.store.quarantined()) == 2 * len(names)


async def test_a_project_is_forgotten_with_what_only_another_machine_held_of_it(local):
    desktop, laptop = await local("desktop"), await local("laptop")
    await pair(laptop.log, desktop.log)
    there = Place("/work/shop", "forge.example/me/shop")
    here = structs.replace(there, root="/src/shop")
    await desktop.log.append([session("known", ["quokkaberry"], place=here), session("mill", ["one"], project="mill")])
    await desktop("broadcast --project mill --to shop", "quokkaberry for the shop")
    await settle(desktop, laptop)
    unseen = structs.replace(session("unseen", ["quokkaberry"], place=there), space=LOCAL)
    namesake = session("namesake", ["marmalade"], place=Place("/src/shop", "forge.example/them/shop"))
    await laptop.log.append([unseen, namesake])
    desktop.log.now = lambda: laptop.log.now() + 1000

    await desktop("forget --project shop --yes")
    await sync(desktop.log, laptop.log)
    await laptop.log.append([session("afterwards", ["marmalade"], place=there)])
    await settle(desktop, laptop)

    for machine in desktop, laptop:
        assert not remains(machine, "quokkaberry")
        assert sorted(await machine.found("marmalade")) == ["afterwards", "namesake"]


async def test_before_takes_ones_own_sessions_that_have_wholly_ended(local):
    _, laptop, mate, space = await household(local)
    old = NOW - 400 * DAY
    await mate.log.append([structs.replace(session("theirs", ["cache"], time=old, project="web"), space=space)])
    await laptop.log.append(
        [
            session("old", ["cache"], time=old),
            session("old helper", ["cache"], time=old, parent=Parent("old", "subagent")),
            session("old elsewhere", ["cache"], time=old, project="mill"),
            session("resumed", ["cache"], time=old),
            session("resumed", ["cache again"], position=1),
            session("its helper", ["cache"], time=old, parent=Parent("resumed", "subagent")),
            session("timeless", ["cache"], time=0),
        ]
    )
    await settle(laptop, mate)

    async def forgotten(flags):
        return sorted(origin["session"] for origin in (await laptop(f"forget --yes {flags}"))["forgotten"])

    assert await forgotten("--before 2020-01-01") == []
    assert await forgotten("--before 2026-06-01 --project shop") == ["old", "old helper"]
    assert await forgotten("--before 2026-06-01") == ["old elsewhere"]


async def test_an_admin_is_told_that_a_teammate_keeps_a_private_copy(household):
    laptop, mate = household.laptop, household.mate
    shop = repository(mate.home / "shop", "github.com/acme/shop")
    await mate("space assign", shop, "team", "--yes")
    talk = household.talk(shop, mate).ask("theirword")
    await mate("index")
    await household.settle()

    forgotten = await laptop("forget", talk.session, "--yes")

    assert forgotten["other_authors"] == ["mate"]
    assert "private copy" in laptop.printed
    await household.settle()
    assert household.holders("theirword") == {"mate"}
    assert await mate.found("theirword") == [talk.session]
