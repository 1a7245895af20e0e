"""What `peer pair` asks on each side of a code, between real processes."""

import json
import shlex

import pytest

from tests.support.machines import eventually
from tests.support.remains import remains
from tests.support.terminal import Conversation


@pytest.fixture
def laptop(machines):
    laptop = machines("laptop")
    (laptop.home / "shop").mkdir()
    laptop.run("space", "create", "the team")
    laptop.run("space", "assign", laptop.home / "shop", "the team", "--yes")
    laptop.run("remember", "sharedword", cwd=laptop.home / "shop")
    laptop.run("remember", "privateword")
    return laptop


@pytest.fixture
def mate(machines):
    mate = machines("mate")
    mate.run("remember", "matesword")
    return mate


def invite(machine, *flags):
    waiting = machine.spawn("pair", "--json", *flags)
    return waiting, json.loads(waiting.stdout.readline())


@pytest.mark.parametrize(("inviter_flags", "joiner_flags"), [(["--yes"], []), ([], ["--yes"])])
def test_a_full_pairing_needs_an_answer_on_each_side(laptop, mate, inviter_flags, joiner_flags):
    waiting, offer = invite(laptop, *inviter_flags)
    joined = mate.run("pair", offer["code"], "--at", offer["at"], *joiner_flags, check=False)
    assert joined.returncode
    assert waiting.wait(60)
    unanswered = joined.stderr if inviter_flags else waiting.stderr.read()
    assert "Share everything with" in unanswered
    assert "--yes" in unanswered
    assert laptop.json("status")["peers"] == mate.json("status")["peers"] == []


def test_whoever_enters_a_code_at_a_terminal_can_decline(laptop, mate):
    waiting, offer = invite(laptop, "--yes")
    joining = Conversation(mate, "pair", offer["code"], "--at", offer["at"])
    assert "laptop will be able to read and erase everything" in joining.answer("[y/N]", "")
    assert joining.wait()
    assert waiting.wait(60)
    assert not remains(laptop, "matesword")


def test_the_printed_command_names_the_space_and_works_beside_a_space_of_that_name(laptop, mate):
    mate.run("space", "create", "the team")
    waiting, offer = invite(laptop, "--space", "THE TEAM")
    assert offer["command"] == f"peer pair {offer['code']} --space 'the team'"
    mate.run(*shlex.split(offer["command"])[1:], "--at", offer["at"])
    assert waiting.wait(60) == 0
    eventually(lambda: mate.hits("sharedword"))
    assert not remains(mate, "privateword")
    assert not remains(laptop, "matesword")


def test_an_inviter_at_a_terminal_is_asked_before_a_space_goes(laptop, mate):
    inviting = Conversation(laptop, "pair", "--json", "--space", "the team")
    offer = json.loads(inviting.process.stdout.readline())
    joining = mate.spawn("pair", offer["code"], "--at", offer["at"])
    shown = inviting.answer("[y/N]", "n")
    assert "Share the team with mate?" in shown
    assert "shop: 1 note" in shown
    assert joining.wait(60)
    assert mate.json("status")["peers"] == []
