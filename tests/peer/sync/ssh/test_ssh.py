"""`peer sync HOST`, between real peers and through a real sshd."""

import os
import shutil
import subprocess

import pytest

from crdt.errors import BadArguments
from peer.sync.ssh.shells import host_parts
from tests.support.machines import PEER, eventually
from tests.support.remains import remains
from tests.support.terminal import Conversation

NO_PORT = {"PEER_LISTEN": "off"}


def other(machine):
    (state,) = machine.json("status")["peers"]
    return state


@pytest.fixture
def laptop(machines):
    return machines("laptop", **NO_PORT)


@pytest.fixture
def box(machines):
    return machines("box", **NO_PORT)


@pytest.fixture
def agent(tmp_path_factory):
    path = tmp_path_factory.mktemp("agent") / "socket"
    process = subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.DEVNULL)
    eventually(path.exists)
    yield {"SSH_AUTH_SOCK": str(path)}
    process.kill()
    process.wait()


def test_first_contact_asks_then_syncs_and_the_host_stays_in_sync(laptop, box, sshd):
    server = sshd(box, noise="echo Welcome; printf 'no newline'; echo careful >&2")
    server.welcome(laptop, "IdentityFile ~/.ssh/long_gone")
    laptop.run("remember", "Staging needs the VPN")
    box.run("remember", "The box reboots on Sundays")
    unasked = laptop.run("sync", "box", check=False)
    assert unasked.returncode
    assert "box will be able to read and erase everything" in unasked.stderr
    assert "box's own sessions and notes will come back" in unasked.stderr
    assert unasked.stderr.count(": 1 note") == 2  # what goes, and what comes
    assert "peer sync box --space NAME" in unasked.stderr
    assert "--yes" in unasked.stderr
    assert laptop.json("status")["peers"] == box.json("status")["peers"] == []

    laptop.run("sync", "box", "--yes")
    assert laptop.hits("Sundays")
    assert eventually(lambda: box.hits("VPN"))
    assert other(laptop)["via"] == "ssh box"
    assert laptop.json("status")["listen"] is None

    laptop.stop()
    box.run("remember", "Written while the laptop slept")
    eventually(lambda: laptop.hits("slept"))
    assert laptop.json("sync", "box")["received"] == 0

    laptop.run("sync", "box", "--forget")
    laptop.run("sync")
    assert not other(laptop)["linked"]
    assert not laptop.diagnostics
    assert not box.diagnostics


@pytest.mark.parametrize("shell", ["fish", "tcsh"])
def test_peer_is_found_off_the_path_under_any_shell(machines, laptop, sshd, shell):
    box = machines("box", PATH=f"{machines.folder}/box/other:{os.defpath}", **NO_PORT)
    sshd(box, shell).welcome(laptop)
    (box.home / "other").mkdir()
    (box.home / "other/peer").symlink_to(shutil.which("false"))  # some other program of that name
    missing = laptop.run("sync", "box", "--yes", check=False)
    assert "Peer was not found there" in missing.stderr
    assert "--install" in missing.stderr
    (box.home / ".local/bin").mkdir(parents=True)
    (box.home / ".local/bin/peer").symlink_to(PEER)
    assert laptop.json("sync", "box", "--yes")["peers"][0]["linked"]


def test_an_agent_and_a_jump_host_work_and_the_agent_is_never_forwarded(machines, laptop, box, sshd, agent):
    gate, server = sshd(machines("gate")), sshd(box)
    for key in gate.welcome(laptop), server.welcome(laptop, "ProxyJump gate", "ForwardAgent yes"):
        subprocess.run(["ssh-add", "-q", key], env=os.environ | agent, check=True)
        subprocess.run(["ssh-keygen", "-q", "-p", "-N", "secret", "-f", key], check=True, capture_output=True)
    assert "ssh-add" in laptop.run("sync", "box", "--yes", check=False).stderr
    laptop.run("sync", "box", "--yes", env=agent)
    assert "Accepted publickey" in gate.log
    assert (server.folder / "commands").read_text() == "no agent\n"
    laptop.stop()
    eventually(lambda: other(laptop)["linked"])  # with no agent in its own environment


def test_a_passphrase_is_asked_at_a_terminal_and_the_background_backs_off(laptop, box, sshd):
    server = sshd(box)
    server.welcome(laptop, passphrase="open sesame")
    syncing = Conversation(laptop, "sync", "box", "--yes")
    syncing.answer("Passphrase for", "open sesame")
    assert syncing.wait() == 0

    laptop.stop()
    assert "ssh-add" in eventually(lambda: other(laptop)["hint"])
    attempts = server.log.count("\n")
    for _ in range(5):
        laptop.run("remember", "one more write")
    assert server.log.count("\n") <= attempts + 1  # the last attempt's own farewell


def test_failures_are_told_apart_and_host_checks_hold(machines, laptop, box, sshd):
    def failure(*arguments):
        ended = laptop.run("sync", *arguments, "--yes", check=False)
        assert ended.returncode
        return ended.stderr

    server = sshd(box)
    server.welcome(laptop, known=False)
    assert "host key of box is new or has changed" in failure("box")
    config = laptop.home / ".ssh/config"
    config.write_text(f"UserKnownHostsFile none\n{config.read_text()}")
    assert "host key of box is new or has changed" in failure("box")
    assert "Accepted" not in server.log
    server.close()
    assert "Cannot connect to box: connection refused" in failure("box")
    config.write_text("Host box\nProxyJump box\n")
    assert "jumps in a circle" in failure("box")
    config.write_text("Port many\n")
    assert "SSH configuration cannot be used" in failure("box")


def test_the_users_own_ssh_can_carry_the_stream_and_a_space_can_be_all_that_is_shared(laptop, box, sshd):
    sshd(box).welcome(laptop)
    laptop.configure(f'[net]\nssh_command = "ssh -F {laptop.home}/.ssh/config"')
    shop = laptop.home / "shop"
    shop.mkdir()
    laptop.run("space", "create", "work")
    laptop.run("space", "assign", shop, "work")
    laptop.run("remember", "The shop deploys on Tuesdays", cwd=shop)
    laptop.run("remember", "My dentist is on Tuesdays")
    assert "share the space work, and nothing else" in laptop.run("sync", "box", "--space", "work", "--yes").stderr
    assert not laptop.json("sync", "box", "--yes")["peers"][0]["own"]
    box.run("index")
    assert ["shop deploys" in hit["snippet"] for hit in box.hits("Tuesdays")] == [True]


def test_the_first_question_can_be_answered_with_a_space(laptop, box, sshd):
    sshd(box).welcome(laptop)
    laptop.run("space", "create", "work")
    laptop.run("remember", "privateword")
    box.run("remember", "boxword")
    syncing = Conversation(laptop, "sync", "box")
    assert "Your spaces: work" in syncing.answer("[y/N]", "Work")
    assert "Share work with box?" in syncing.answer("[y/N]", "y")
    assert syncing.wait() == 0
    assert not other(laptop)["own"]
    assert not remains(box, "privateword")
    assert not remains(laptop, "boxword")


@pytest.mark.parametrize("flags", [["--space", "work"], []])
def test_a_revoked_host_is_no_first_contact_under_any_key(laptop, box, sshd, flags):
    def refusal():
        ended = laptop.run("sync", "box", "--yes", check=False)
        assert ended.returncode
        return ended.stderr

    sshd(box).welcome(laptop)
    laptop.run("space", "create", "work")
    laptop.run("sync", "box", "--yes", *flags)
    laptop.run("revoke", "box", "--yes")
    laptop.run("remember", "privateword")
    assert "--everything" in refusal()
    box.run("leave", "--yes")
    assert "--everything" in refusal()
    box.stop()
    shutil.rmtree(box.data)
    laptop.stop()
    assert "--everything" in refusal()
    assert not remains(box, "privateword")
    laptop.run("sync", "box", "--everything", "--yes")
    eventually(lambda: box.hits("privateword"))


def test_a_teammate_met_by_code_and_revoked_is_no_first_contact_on_either_side_of_a_login(machines, sshd):
    laptop, box = machines("laptop"), machines("box")
    sshd(box).welcome(laptop)
    laptop.run("space", "create", "work")
    laptop.pair_with(box, "--space", "work")
    laptop.run("revoke", "box", "--yes")
    assert "have met before" in laptop.run("sync", "box", "--yes", check=False).stderr
    box.run("leave", "--yes")  # now only the host knows that the two have met
    assert "have met before" in laptop.run("sync", "box", "--yes", check=False).stderr


@pytest.mark.parametrize("target", ["", "-oProxyCommand=x", "a b", "host;id", "$(id)", "-l@host", "host:99999"])
def test_a_host_is_never_an_option_or_shell_syntax(target):
    with pytest.raises(BadArguments):
        host_parts(target)
