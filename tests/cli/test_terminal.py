import os
import pty
import signal
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from cli.output import ago
from tests.support.machines import eventually
from tests.support.transcripts import write_session

HOSTILE = "quokka \x1b]0;owned\x07 \x9b2J \u202e \x1b[2J"


def at_a_terminal(machine, *arguments, **environment):
    ours, theirs = pty.openpty()
    process = machine.spawn(*arguments, stdout=theirs, env={"TERM": "xterm"} | environment)
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how a terminal says that its other side has closed
        while part := os.read(ours, 1 << 16):
            shown += part
    os.close(ours)
    assert process.wait(60) == 0
    return shown.decode()


def test_colour_is_for_terminals_that_want_it_and_never_comes_from_the_text(machines):
    laptop = machines(home=machines.folder / "laptop", PEER_NAME="lap\x1b[2Jtop")
    write_session(laptop.home, "claude", [("user", HOSTILE), ("assistant", HOSTILE)], session="one")
    laptop.run("index")
    laptop.run("remember", HOSTILE)
    laptop.run("broadcast", HOSTILE)

    assert "\x1b[1;33mquokka\x1b[0m" in at_a_terminal(laptop, "quokka")
    assert "\x1b" not in laptop.run("quokka").stdout
    assert "\x1b" not in at_a_terminal(laptop, "quokka", TERM="dumb")
    for command in "quokka", "show one", "sessions", "notes", "line", "today", "status", "devices", "ctx one":
        shown = at_a_terminal(laptop, *command.split(), NO_COLOR="1")
        assert shown, command
        assert not set(shown) & set("\x1b\x07\x9b\u202e"), command


def test_ctrl_c_ends_a_waiting_command_quietly_and_spares_the_peer(laptop):
    pid = laptop.json("status")["pid"]
    waiting = laptop.spawn("pair", "--json", "--yes")
    waiting.stdout.readline()
    assert laptop.json("status")["listen"]

    waiting.send_signal(signal.SIGINT)

    assert waiting.wait(60) == 130
    assert waiting.stderr.read().strip() == ""
    eventually(lambda: not laptop.json("status")["listen"])
    assert laptop.json("status")["pid"] == pid


@pytest.mark.parametrize(("seconds", "shown"), [(-90, "1 min ago"), (100, "just now"), (10**8, None)])
def test_a_clock_that_runs_ahead_gives_no_negative_age(seconds, shown):
    time = datetime.now(UTC) + timedelta(seconds=seconds)
    assert ago(time) == (shown or f"{time:%Y-%m-%d}")


def test_closed_streams_are_like_empty_ones(machines):
    machine = machines("closed")
    machine.prefix = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh"]
    for command in ["start"], ["remember", "quokka"], ["digest"], ["--help"]:
        machine.run(*command)
    machine.prefix = []
    assert len(machine.hits("quokka")) == 1
