"""What must not cross between a person's own memory and a team's, with the machines in this process."""

import pytest

from crdt.body import pack
from crdt.entry import LOCAL, PERSONAL, Draft, new_subject
from crdt.erasure import TOMBSTONE, Tombstone
from crdt.items import NOTE, edit_item
from crdt.log import statement_draft
from crdt.membership import missing_cards, revocations
from crdt.roster import Admission
from crdt.secrets import FINGERPRINTS
from crdt.sessions import Parent, Place
from index.scope import Scope
from peer.api.call import Face
from peer.indexing.service import Indexing
from peer.items import write_item
from peer.net.service import Network
from peer.spaces.rules import RULES, RULES_KIND
from peer.spaces.service import Spaces
from tests.support.logs import pair, sync
from tests.support.memory import session
from tests.support.remains import remains

SECRET = "wombatlantern7"


@pytest.fixture
async def team(local):
    laptop, mate = await local("laptop"), await local("mate")
    await laptop("space create team")
    space = laptop.machine.service(Spaces).named("team")
    await laptop.log.append([statement_draft(Admission(mate.log.me), space)])
    await mate.log.accept(laptop.log.proof(space))
    await mate.log.append(missing_cards(mate.log))
    return laptop, mate, space


async def injectable(machine):
    index = await machine.machine.service(Indexing).caught_up()
    scope = Scope(visibility=machine.machine.service(Spaces).visibility(Face.HOOK))
    return [item.text for item in index.items(NOTE, scope)]


async def test_history_leaves_out_what_was_deleted_or_names_another_project(team):
    laptop, mate, _ = team
    await laptop.log.append([session("s", ["sharedword"]), session("d", ["dear"], project="zanzibar")])
    deleted = await laptop("remember deletedword --project shop")
    await laptop("notes delete", deleted["id"])
    await laptop("broadcast crossword --project shop --to zanzibar")
    await laptop("broadcast plainword --project shop")
    helper = session("h", ["helperword"], parent=Parent("d", "subagent"))
    await laptop.log.append([Draft(helper.kind, helper.subject, helper.body, LOCAL)])

    assert (await laptop("space assign shop team --history --yes"))["republished"] == 2
    await sync(laptop.log, mate.log)

    words = "sharedword", "plainword", "deletedword", "crossword", "zanzibar", "helperword"
    assert [word for word in words if "log.db" in remains(mate, word)] == ["sharedword", "plainword"]


async def test_history_does_not_vouch_for_what_a_revoked_machine_planted(team, local):
    (laptop, mate, _), lost = team, await local("lost")
    await pair(laptop.log, lost.log)
    await laptop.log.append([session("s", ["sharedword"]), *revocations(laptop.log, lost.log.me, PERSONAL)])
    planted = await lost.log.append([session("p", ["plantedword"], place=Place("/src/shop", "example.com/a/shop"))])
    await laptop.log.accept([entry.signed for entry in planted])

    await laptop("space assign * team --history --yes")
    await sync(laptop.log, mate.log)

    assert remains(mate, "sharedword") and not remains(mate, "plantedword")


async def test_a_teammate_can_neither_draw_out_nor_block_rules_edits_and_fingerprints(team):
    laptop, mate, space = team
    await laptop.log.append([statement_draft(Admission(mate.log.me, admin=True), space)])
    await write_item(laptop.machine, NOTE, note := new_subject(), "mine")
    await mate.log.append(
        [
            Draft(RULES_KIND, RULES, edit_item([], 1, "bait"), space),
            Draft(NOTE, note, edit_item([], 1, "bait"), space),
            Draft(TOMBSTONE, FINGERPRINTS, pack(Tombstone("note", 1)), space),
        ]
    )
    await sync(laptop.log, mate.log)

    await laptop("space assign /src/zanzibar* local")
    await write_item(laptop.machine, NOTE, note, f"privateword {SECRET}")
    await laptop("forget --secret --yes", input=SECRET)
    await sync(laptop.log, mate.log)

    assert laptop.machine.service(Spaces).space_for(Place("/src/zanzibar")) == LOCAL
    assert not (remains(mate, "zanzibar") or remains(mate, "privateword") or remains(laptop, SECRET))


async def test_forgetting_a_word_that_stands_in_a_rule_changes_no_projects_space(team):
    laptop, _, space = team
    (diary := laptop.home / SECRET).mkdir()
    await laptop(f"space assign example.com/{SECRET}/* team")
    await laptop("space assign", diary, "local")

    await laptop("forget --secret --yes", input=SECRET)

    places = [Place("/a", f"example.com/{owner}/shop") for owner in (SECRET, "hobby")] + [Place(str(diary))]
    assert list(map(laptop.machine.service(Spaces).space_for, places)) == [space, PERSONAL, LOCAL]
    assert not remains(laptop, SECRET)


async def test_masking_a_note_does_not_make_it_ones_own(team, local):
    (laptop, mate, space), lost = team, await local("lost")
    await pair(laptop.log, lost.log)
    await laptop.log.append(revocations(laptop.log, lost.log.me, PERSONAL))
    planted = await lost.log.append([Draft(NOTE, new_subject(), edit_item([], 1, f"planted {SECRET}"))])
    await laptop.log.accept([entry.signed for entry in planted])
    await write_item(mate.machine, NOTE, new_subject(), f"theirs {SECRET}", space=space)
    await sync(laptop.log, mate.log)
    await laptop(f"remember 'mine {SECRET}'")

    await laptop("forget --secret --yes", input=SECRET)

    assert not remains(laptop, SECRET) and len((await laptop("notes"))["notes"]) == 3
    assert await injectable(laptop) == [f"mine {'*' * len(SECRET)}"]


async def test_the_members_of_a_space_that_was_left_are_no_longer_listed(team):
    _, mate, _ = team
    assert [one.name for one in mate.machine.service(Network).peers()] == ["laptop"]
    await mate("space leave team --yes")
    assert mate.machine.service(Network).peers() == []
