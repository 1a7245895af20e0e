"""Which keys count as one machine, and which of them a revocation puts out. The logs are real, and in memory."""

import pytest
from msgspec import structs

from crdt import log as log_module
from crdt import membership
from crdt.clock import LogClock
from crdt.entry import PERSONAL
from crdt.errors import PeerError
from crdt.log import Log, statement_draft
from crdt.membership import admission, founding, leave, missing_cards, revocations_of, written_after_revocation
from crdt.roster import Admission
from index.core.machines import Machines
from peer.features.devices.revoking import plan_revocation
from peer.memory.trust import authors_allowed
from tests.support.logs import memory_log, pair, paired, sync, write


@pytest.fixture(params=["now", "0.1.0"])
def version(request, monkeypatch):
    """Make keys as this version does, or as 0.1.0 did: no card names a predecessor, nor does `leave` in `personal`."""
    if request.param == "now":
        return
    card_of, take_key = log_module.card_of, Log.take_key
    for module in log_module, membership:
        monkeypatch.setattr(module, "card_of", lambda *values: structs.replace(card_of(*values), predecessor=None))
    monkeypatch.setattr(
        Log, "take_key", lambda log, key, first, spaces=(): take_key(log, key, first, set(spaces) - {PERSONAL})
    )


async def invite(inviter, member, space, **options):
    await inviter.append([admission(member.me, space, **options)])
    await member.accept(inviter.proof(space))
    await member.append(missing_cards(member))
    await inviter.accept(member.proof(space))


async def team(founder, *members, **options):
    space, drafts = founding(founder, "team")
    await founder.append(drafts)
    for member in members:
        await invite(founder, member, space, **options)
    return space


async def revoke(log, name):
    plan = plan_revocation(Machines.of(log), name, None)
    for space, keys in plan.keys.items():
        await log.append(revocations_of(log, keys, space))
    return plan


async def claim(log, key, space, *, backdated=False):
    """Call a key one's successor. A backdated claim has a clock before that of any card."""
    if backdated:
        log._clock = LogClock(0)
        log.now = lambda: 0
    await log.append([statement_draft(Admission(key, successor=True), space)])


@pytest.mark.usefixtures("version")
async def test_a_machine_that_left_is_revoked_under_its_old_key_too():
    desktop, laptop = await paired("desktop", "laptop")
    space = await team(desktop, laptop, admin=True)
    old_key = laptop.me
    await leave(laptop)
    await desktop.accept(laptop.proof(space))
    plan = await revoke(desktop, "laptop")
    assert plan.keys == {PERSONAL: {old_key}, space: {old_key, laptop.me}}
    assert desktop.shared_with(old_key) == desktop.shared_with(laptop.me) == []


@pytest.mark.usefixtures("version")
@pytest.mark.parametrize("named_by", ["name", "first key", "latest key"])
async def test_a_plain_members_copies_go_with_it_however_it_is_named(named_by):
    admin, mate = await memory_log("admin"), await memory_log("mate")
    space = await team(admin, mate)
    first_key = mate.me
    copy = await memory_log("mate", copy_of=mate)
    await leave(copy)
    await copy.append(membership.renaming(copy, "friend"))
    earlier_work = await write(copy, "written while it was a member", space)
    await sync(admin, mate)
    await admin.accept(copy.proof(space))
    await sync(admin, copy)
    await sync(admin, mate)
    await admin.accept(mate.proof(space))
    assert len(admin.rosters[space].members) == 4
    await revoke(admin, {"name": "mate", "first key": first_key.hex(), "latest key": mate.me.hex()}[named_by])
    assert admin.rosters[space].members == {admin.me}
    assert earlier_work.hash not in written_after_revocation(admin)


@pytest.mark.usefixtures("version")
async def test_a_stranger_whom_a_plain_member_called_its_successor_goes_with_it_and_a_member_does_not():
    admin, mate, bystander, stranger = [await memory_log(name) for name in ("admin", "mate", "bystander", "stranger")]
    space = await team(admin, mate, bystander)
    for key in stranger.me, bystander.me, admin.me:
        await claim(mate, key, space)
    await admin.accept(mate.proof(space))
    assert stranger.me in admin.rosters[space].members
    await revoke(admin, "mate")
    assert admin.rosters[space].members == {admin.me, bystander.me}


@pytest.mark.usefixtures("version")
async def test_the_machines_that_came_in_through_a_revoked_one_are_named_and_stay():
    desktop, stolen, server = await paired("desktop", "stolen", "server")
    planted, further, guest = [await memory_log(name) for name in ("planted", "further", "guest")]
    await pair(planted, further)
    await pair(stolen, planted)
    await pair(stolen, server)
    space = await team(desktop, stolen, admin=True)
    await invite(stolen, guest, space)
    await sync(desktop, stolen)
    plan = await revoke(desktop, "stolen")
    assert plan.admitted == {planted.me: [PERSONAL], further.me: [PERSONAL], guest.me: [space]}
    assert desktop.personal.members == {desktop.me, server.me, planted.me, further.me}


@pytest.mark.usefixtures("version")
async def test_one_of_two_own_copies_can_be_revoked_by_id_and_the_other_is_named():
    desktop, laptop = await paired("desktop", "laptop")
    copy = await memory_log("laptop", copy_of=laptop)
    for log in laptop, copy:
        await log.rotate_key()
        await desktop.accept(log.proof(PERSONAL))
    plan = await revoke(desktop, copy.me.hex())
    assert desktop.personal.members == {desktop.me, laptop.me}
    assert list(plan.admitted) == [laptop.me]


@pytest.mark.parametrize(("by_name", "stays"), [(True, False), (False, True)])
async def test_a_machine_that_was_paired_afresh_goes_by_name_but_not_with_its_old_id(by_name, stays):
    desktop, laptop = await paired("desktop", "laptop")
    old_key = laptop.me
    await leave(laptop)
    await pair(desktop, laptop)
    await revoke(desktop, "laptop" if by_name else old_key.hex())
    assert old_key not in desktop.personal.members
    assert (laptop.me in desktop.personal.members) == stays


async def test_a_copy_that_stayed_when_its_member_left_the_space_goes_by_that_members_name():
    admin, mate = await memory_log("admin"), await memory_log("mate")
    space = await team(admin, mate)
    copy = await memory_log("mate", copy_of=mate)
    await leave(copy)
    await copy.append(membership.renaming(copy, "friend"))
    await mate.accept(copy.proof(space))
    await mate.append(membership.revocations(mate, mate.me, space))
    await admin.accept(mate.proof(space))
    assert admin.rosters[space].members == {admin.me, copy.me}
    await revoke(admin, "mate")
    assert admin.rosters[space].members == {admin.me}
    with pytest.raises(PeerError, match="already been revoked"):
        await revoke(admin, "mate")


async def test_two_machines_of_one_name_are_not_revoked_together():
    desktop, _, _ = await paired("desktop", "laptop", "laptop")
    with pytest.raises(PeerError, match="2 machines are called laptop"):
        await revoke(desktop, "laptop")


@pytest.mark.usefixtures("version")
@pytest.mark.parametrize("backdated", [False, True])
@pytest.mark.parametrize("change", [None, leave, Log.rotate_key])
async def test_a_teammate_who_calls_a_key_his_successor_is_not_that_machine(change, backdated):
    admin, laptop, mate = [await memory_log(name) for name in ("admin", "laptop", "mate")]
    space = await team(admin, laptop, mate)
    keys = {laptop.me}
    if change:
        await change(laptop)
        keys.add(laptop.me)
    for key in laptop.me, admin.me:
        await claim(mate, key, space, backdated=backdated)
    await laptop.accept(mate.proof(space))
    await admin.accept(laptop.proof(space))
    assert authors_allowed(Machines.of(laptop), ["this"]) == keys
    assert authors_allowed(Machines.of(admin), ["this"]) == {admin.me}
    assert mate.me not in Machines.of(admin).keys_of(laptop.me)


@pytest.mark.usefixtures("version")
async def test_an_admin_who_invites_a_machine_as_his_successor_is_not_that_machine():
    laptop, mate = await memory_log("laptop"), await memory_log("mate")
    space = await team(mate)
    await claim(mate, laptop.me, space)
    await laptop.accept(mate.proof(space))
    await laptop.append(missing_cards(laptop))
    assert authors_allowed(Machines.of(laptop), ["this"]) == {laptop.me}


@pytest.mark.usefixtures("version")
async def test_an_own_machine_that_calls_this_one_its_successor_is_not_this_one():
    laptop, desktop = await paired("laptop", "desktop")
    await claim(desktop, laptop.me, PERSONAL, backdated=True)
    await laptop.accept(desktop.proof(PERSONAL))
    assert authors_allowed(Machines.of(laptop), ["this"]) == {laptop.me}


@pytest.mark.usefixtures("version")
async def test_a_teammates_honest_keys_are_one_machine_also_after_it_is_made_an_admin():
    admin, mate = await memory_log("admin"), await memory_log("mate")
    space = await team(admin, mate)
    keys = [mate.me]
    for change in leave, Log.rotate_key:
        await change(mate)
        keys.append(mate.me)
    await admin.accept(mate.proof(space))
    await admin.append([admission(mate.me, space, admin=True)])
    assert authors_allowed(Machines.of(admin), ["mate"]) == set(keys)
    assert Machines.of(admin).first_key(mate.me) == keys[0]


async def test_a_machine_that_leaves_with_no_shared_space_still_knows_its_old_key_and_gives_it_no_authority():
    laptop, _ = await paired("laptop", "desktop")
    old_key = laptop.me
    await leave(laptop)
    assert Machines.of(laptop).keys_of(laptop.me) == {old_key, laptop.me}
    assert laptop.personal.ever_admins == {laptop.me}
