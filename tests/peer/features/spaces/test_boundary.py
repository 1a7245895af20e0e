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
from peer.memory.placement.audience import OWN_MACHINES, Audience
from peer.memory.placement.rules import RULES, RULES_KIND
from peer.memory.spaces import Spaces
from peer.memory.view import Memory
from peer.memory.writer import ItemChange, Writer
from peer.runtime.call import Call, Interface
from peer.sync.service import Network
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


def widest_space(machine, place):
    return machine.machine.service(Spaces).policy().audience(place).widest


async def injectable(machine):
    view = await Memory(Call(machine.machine, Interface.HOOK)).caught_up()
    return [item.text for item in view.items(NOTE)]


async def test_history_leaves_out_what_was_deleted_or_names_another_project(team):
    laptop, mate, _ = team
    await laptop.log.append([session("s", ["sharedword"]), session("d", ["dear"], project="zanzibar")])
    deleted = await laptop("remember deletedword --project shop")
    await laptop("notes delete", deleted["id"])
    await laptop("broadcast crossword --project shop --to zanzibar")
    await laptop("broadcast plainword --project shop")
    helper = session("h", ["helperword"], parent=Parent("d", "subagent"))
    await laptop.log.append([Draft(helper.kind, helper.subject, helper.body, LOCAL)])

    assigned = await laptop("space assign shop team --history --yes")
    await sync(laptop.log, mate.log)

    words = "sharedword", "plainword", "deletedword", "crossword", "zanzibar", "helperword"
    assert [word for word in words if "log.db" in remains(mate, word)] == ["sharedword", "plainword"]
    assert assigned["republished"] == 2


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
    await Writer(laptop.machine).write(ItemChange(NOTE, note := new_subject(), "mine", start_in=OWN_MACHINES))
    await mate.log.append(
        [
            Draft(RULES_KIND, RULES, edit_item([], 1, "bait"), space),
            Draft(NOTE, note, edit_item([], 1, "bait"), space),
            Draft(TOMBSTONE, FINGERPRINTS, pack(Tombstone("note", 1)), space),
        ]
    )
    await sync(laptop.log, mate.log)

    await laptop("space assign /src/zanzibar* local")
    await Writer(laptop.machine).write(ItemChange(NOTE, note, f"privateword {SECRET}", start_in=OWN_MACHINES))
    await laptop("forget --secret --yes", input=SECRET)
    await sync(laptop.log, mate.log)

    assert widest_space(laptop, Place("/src/zanzibar")) == LOCAL
    assert not (remains(mate, "zanzibar") or remains(mate, "privateword") or remains(laptop, SECRET))


async def test_forgetting_a_word_that_stands_in_a_rule_changes_no_projects_space(team):
    laptop, _, space = team
    (diary := laptop.home / SECRET).mkdir()
    await laptop(f"space assign example.com/{SECRET}/* team")
    await laptop("space assign", diary, "local")

    await laptop("forget --secret --yes", input=SECRET)

    places = [Place("/a", f"example.com/{owner}/shop") for owner in (SECRET, "hobby")] + [Place(str(diary))]
    assert [widest_space(laptop, place) for place in places] == [space, PERSONAL, LOCAL]
    assert not remains(laptop, SECRET)


async def test_masking_a_note_does_not_make_it_ones_own(team, local):
    (laptop, mate, space), lost = team, await local("lost")
    await pair(laptop.log, lost.log)
    await laptop.log.append(revocations(laptop.log, lost.log.me, PERSONAL))
    planted = await lost.log.append([Draft(NOTE, new_subject(), edit_item([], 1, f"planted {SECRET}"))])
    await laptop.log.accept([entry.signed for entry in planted])
    await Writer(mate.machine).write(
        ItemChange(NOTE, new_subject(), f"theirs {SECRET}", start_in=Audience(LOCAL, space))
    )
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
