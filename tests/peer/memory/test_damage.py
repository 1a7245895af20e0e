"""A damaged page costs only what it held. These tests run real processes on copies of one damaged data folder."""

import json
import os
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest

from crdt.pages import FRAME_HEADER, WAL_HEADER
from crdt.store import Store
from peer.memory.state import ERASURE
from tests.support.damage import PAGE, overwrite, page_holding, pages_by_kind
from tests.support.machines import Machines, eventually, make_read_only
from tests.support.transcripts import write_session

SEED = int(os.environ.get("DAMAGE_SEED", "14"))
WORDS = [f"word{number}x" for number in range(150)]
NOTES = ["notequokka", "notewombat"]
EVERYTHING = {*WORDS, *NOTES}
MOST_ON_A_PAGE = 14  # sessions and notes of the sizes that are written here
SEED_ROW = "SELECT value FROM local WHERE topic = 'device' AND key = 'seed'"
LATE_SESSION = "SELECT payload FROM payloads ORDER BY arrival DESC LIMIT 1 OFFSET 20"
KINDS = [
    *(f"{name} {type_}" for name in ("entries", "payloads", "local", "by_chain") for type_ in ("leaf", "internal")),
    *(f"{name} leaf" for name in ("sqlite_schema", "sqlite_sequence", "heads", "erasures", "quarantine")),
    *(f"{name} leaf" for name in ("by_subject", "by_kind", "unlinked", "owed")),
    *(f"sqlite_autoindex_{name}_1 leaf" for name in ("entries", "payloads")),
    "payloads overflow",
    "free trunk",
    "free leaf",
]


def header_of(kind):
    return f"SELECT header FROM entries WHERE kind = '{kind}'"


def body_of(kind):
    return f"SELECT payload FROM payloads JOIN entries ON entry = id WHERE kind = '{kind}'"


def say(machine, word, project="shop", length=0):
    filler = random.Random(word).randbytes(length).hex(" ", 3)
    steps = [("user", f"{word} please"), ("assistant", f"Done. {filler}")]
    return write_session(machine.home, "claude", steps, session=f"session-{word}", cwd=str(machine.home / project))


def held(machine, words=EVERYTHING):
    exported = machine.run("export", "-").stdout
    return {word for word in words if word in exported}


@dataclass
class Prepared:
    """A stopped machine with sessions, notes, a local project and a forgotten session, and a copy of its home."""

    machine: object
    device: str
    copy: object

    def reset(self, *, transcripts=False, spare=True):
        self.machine.kill()
        shutil.rmtree(self.machine.home)
        shutil.copytree(self.copy, self.machine.home)
        if not transcripts:
            shutil.rmtree(self.machine.home / ".claude")
        if not spare:  # as in a data folder that only version 0.1.0 has opened
            (self.machine.data / "log.spare").unlink()
        return self.machine, self.machine.data / "log.db"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    with closing(Machines(folder)) as machines:
        machine = machines("laptop", PEER_HOOK_SECONDS=20)
        for project in "shop", "diary":
            (machine.home / project).mkdir()
        for number, word in enumerate(WORDS):
            say(machine, word, length=6000 if number % 25 == 3 else 0)
            if number == 40:
                say(machine, "forgottenword", length=9000)
                machine.run("index")
                machine.run("space", "assign", machine.home / "diary", "local", "--yes")
                machine.run("remember", NOTES[0])
            elif number == 90:
                machine.run("index")
                machine.run("forget", "session-forgottenword", "--yes")
                machine.run("remember", NOTES[1])
        machine.run("index")
        device = machine.json("status")["device"]
        machine.stop()
        with closing(sqlite3.connect(machine.data / "log.db")) as db:
            db.executescript("PRAGMA secure_delete = ON; CREATE TABLE t AS SELECT zeroblob(20000); DROP TABLE t")
        shutil.copytree(machine.home, folder / "copy", ignore=shutil.ignore_patterns("peer.sock"))
        yield Prepared(machine, device, folder / "copy")


def verified(machine, *flags):
    done = machine.run("verify", "--json", *flags, check=False)
    assert done.stdout, done.stderr + machine.diagnostics
    return json.loads(done.stdout)


def has_finished_erasing(log):
    with closing(Store.open(log)) as store:
        return ERASURE.get(store, "done")


def named_as_lost(result):
    return {loss["title"].split()[0] for loss in result["lost"] if loss["title"]}


@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_of_page_costs_only_what_it_held(prepared, kind):
    laptop, log = prepared.reset()
    rng = random.Random(f"{SEED} {kind}")
    overwrite(log, rng.choice(pages_by_kind(log)[kind]), rng.choice([bytes(PAGE), rng.randbytes(PAGE)]))

    result = verified(laptop)

    missing = EVERYTHING - held(laptop)
    assert len(missing) <= (MOST_ON_A_PAGE if kind in ("payloads leaf", "payloads overflow") else 0)
    assert named_as_lost(result) == missing
    assert result["damaged"] == len(missing)
    assert not result["new_key"]
    laptop.run("remember", "afterwards")
    again = verified(laptop)
    assert again["lost"] == result["lost"]
    assert (again["salvaged"], again["repaired"], again["index"], again["owed"]) == (False, 0, [], 0)


@pytest.mark.parametrize("kind", ["sqlite_schema leaf", "entries leaf", "payloads leaf", "local internal"])
def test_every_command_answers_or_names_verify(prepared, kind):
    laptop, log = prepared.reset(transcripts=True)
    overwrite(log, pages_by_kind(log)[kind][-1])
    say(laptop, "unread")

    for command in ["status"], ["search", WORDS[0]], ["remember", "new"], ["index"], ["rebuild"], ["sessions"]:
        done = laptop.run(*command, check=False, timeout=30)
        assert done.returncode == 0 or "peer verify" in done.stderr, (command, done.stderr)
    hook = laptop.run("hook", "claude", input='{"hook_event_name": "UserPromptSubmit", "prompt": "hello"}')
    assert hook.stderr == ""
    assert len(EVERYTHING - held(laptop)) <= MOST_ON_A_PAGE
    assert verified(laptop)["salvaged"]
    assert held(laptop, [*EVERYTHING, "unread"]) == {*EVERYTHING, "unread"}


def test_lost_sessions_are_read_again_and_the_damaged_file_is_kept(prepared):
    laptop, log = prepared.reset(transcripts=True)
    overwrite(log, page_holding(log, LATE_SESSION))
    overwrite(log, pages_by_kind(log)["local leaf"][3])
    damaged = log.read_bytes()

    result = verified(laptop)

    assert result["read_again"]
    assert (result["damaged"], result["lost"], result["owed"]) == (0, [], 0)
    assert held(laptop, [*EVERYTHING, "forgottenword"]) == EVERYTHING
    with closing(sqlite3.connect(next(laptop.data.glob("index/*/tables.db")))) as index:
        assert len(index.execute("SELECT DISTINCT events FROM sources WHERE kind = 'session'").fetchall()) == 1
    (aside,) = laptop.data.glob("damaged-log*.db")
    assert result["kept_aside"] == [str(aside)]
    assert aside.read_bytes() == damaged
    assert "Nothing is damaged" in laptop.run("verify").stdout

    forgetting = laptop.run("forget", f"session-{WORDS[0]}", "--yes")
    assert aside.name in forgetting.stderr
    assert not list(laptop.data.glob("damaged-log*"))


def test_a_shorter_transcript_does_not_pass_for_the_lost_session(prepared):
    laptop, log = prepared.reset(transcripts=True)
    overwrite(log, page_holding(log, LATE_SESSION))
    for path in laptop.home.glob(".claude/projects/*/*.jsonl"):
        path.write_text(path.read_text().splitlines(keepends=True)[0])

    result = verified(laptop)

    assert result["read_again"] == []
    assert {loss["partly"] for loss in result["lost"]} == {True}
    assert verified(laptop, "--accept-loss")["damaged"] == 0
    assert "Nothing is damaged" in laptop.run("verify").stdout


@pytest.mark.parametrize("spare", [True, False])
@pytest.mark.parametrize("query", [header_of("tombstone"), body_of("tombstone"), SEED_ROW])
def test_what_was_forgotten_stays_so(prepared, query, spare):
    laptop, log = prepared.reset(transcripts=True, spare=spare)
    overwrite(log, page_holding(log, query))

    result = verified(laptop)

    assert result["new_key"] == (query == SEED_ROW and not spare)
    assert (laptop.json("status")["device"] != prepared.device) == result["new_key"]
    steps = [("user", "forgottenword again"), ("assistant", "forgottenword")] * 40
    write_session(laptop.home, "claude", steps, session="session-forgottenword", cwd=str(laptop.home / "shop"))
    laptop.run("index")
    assert held(laptop, [*WORDS, "forgottenword"]) == set(WORDS)
    eventually(lambda: has_finished_erasing(log))
    assert list(laptop.data.glob("damaged-log*.db"))


@pytest.mark.parametrize("spare", [True, False])
@pytest.mark.parametrize("query", [header_of("item.rules"), body_of("item.rules"), body_of("card"), SEED_ROW])
def test_a_new_machine_gets_all_that_is_left_but_no_local_project(prepared, machines, query, spare):
    laptop, log = prepared.reset(spare=spare)
    overwrite(log, page_holding(log, query))
    result = verified(laptop)
    assert result["rules_lost"] == (query in (body_of("item.rules"), SEED_ROW) and not spare)
    say(laptop, "privateword", "diary")
    say(laptop, "laterword")
    laptop.run("index")

    desktop = machines("desktop")
    laptop.pair_with(desktop)
    desktop.run("remember", "fromdesktop")
    laptop.run("sync")

    words = [*EVERYTHING, "privateword", "laterword", "fromdesktop"]
    kept_here = {"privateword", "laterword"} if result["rules_lost"] else {"privateword"}
    assert held(laptop, words) - held(desktop, words) == kept_here
    assert held(laptop, ["fromdesktop"])
    assert laptop.json("status")["fingerprint"] == desktop.json("status")["fingerprint"]
    if spare:
        eventually(
            lambda: [(peer["to_send"], peer["to_receive"]) for peer in laptop.json("status")["peers"]] == [(0, 0)]
        )
    assert not verified(laptop, "--accept-loss")["rules_lost"]


def halve(log):
    os.truncate(log, log.stat().st_size // 2 + 100)


@pytest.mark.parametrize("is_on", [True, False])
@pytest.mark.parametrize("damage", ["entries leaf", "payloads leaf", "halved", "emptied"])
def test_another_machine_gives_back_what_is_lost(prepared, machines, damage, is_on):
    laptop, log = prepared.reset()
    desktop = machines("desktop")
    laptop.pair_with(desktop)
    laptop.run("sync")
    laptop.stop()
    if not is_on:
        desktop.stop()
    if damage == "halved":
        halve(log)
    elif damage == "emptied":
        log.write_bytes(b"")
    else:
        overwrite(log, pages_by_kind(log)[damage][2])

    first = verified(laptop)
    laptop.run("remember", "afterwards")
    if not is_on:
        assert first["damaged"]
    laptop.run("status")
    desktop.run("sync", check=False)

    words = {*EVERYTHING, "afterwards"}
    eventually(lambda: held(laptop, words) == words)
    last = verified(laptop)
    assert (last["damaged"], last["lost"]) == (0, [])
    eventually(lambda: laptop.json("status")["fingerprint"] == desktop.json("status")["fingerprint"])
    assert held(desktop, words) == words
    if damage.endswith("leaf"):
        assert laptop.json("status")["device"] == prepared.device


def test_a_machine_that_never_got_the_lost_entries_gets_the_later_ones(prepared, machines):
    laptop, log = prepared.reset()
    desktop = machines("desktop")
    laptop.pair_with(desktop)
    laptop.run("sync")
    desktop.stop()
    words = {f"late{number}x" for number in range(40)}
    for word in words:
        say(laptop, word)
    laptop.run("index")
    laptop.stop()
    shutil.rmtree(laptop.home / ".claude")
    overwrite(log, pages_by_kind(log)["entries leaf"][-2])

    assert verified(laptop)["damaged"] == 0

    desktop.run("sync")
    assert held(desktop, words) == words
    assert laptop.json("status")["fingerprint"] == desktop.json("status")["fingerprint"]


def test_a_revoked_machine_stays_out_when_the_revocation_is_lost(prepared, machines):
    laptop, log = prepared.reset()
    desktop = machines("desktop")
    laptop.pair_with(desktop)
    desktop.stop()
    laptop.run("revoke", "desktop", "--yes")
    laptop.stop()
    (laptop.data / "log.spare").unlink()
    overwrite(log, page_holding(log, body_of("revocation")))

    assert verified(laptop)["new_key"]

    assert laptop.json("status")["peers"] == []


@pytest.mark.parametrize("transcripts", [True, False])
def test_a_truncated_log_keeps_its_start_and_names_the_rest(prepared, transcripts):
    laptop, log = prepared.reset(transcripts=transcripts)
    halve(log)

    result = verified(laptop)

    kept = held(laptop, [*EVERYTHING, "forgottenword"])
    assert named_as_lost(result) == EVERYTHING - kept
    assert "forgottenword" not in kept
    assert kept >= set(WORDS) if transcripts else len(kept) > len(WORDS) // 4
    assert laptop.json("status")["device"] == prepared.device
    assert not result["rules_lost"]


def test_an_altered_last_entry_makes_no_command_wait(prepared):
    laptop, log = prepared.reset()
    with closing(sqlite3.connect(log)) as db:
        db.executescript("UPDATE entries SET header = randomblob(150) WHERE id = (SELECT max(id) FROM entries)")

    assert "peer verify" in laptop.run("search", WORDS[0], check=False, timeout=30).stderr
    assert verified(laptop)["damaged"] == 0
    assert held(laptop) == EVERYTHING


@pytest.mark.parametrize("offset", [0, WAL_HEADER + 3 * (FRAME_HEADER + PAGE) - 100])
def test_damage_early_in_the_journal_does_not_cost_the_later_commits(prepared, offset):
    laptop, log = prepared.reset()
    notes = {f"journal{number}x" for number in range(5)}
    for note in notes:
        laptop.run("remember", note)
    laptop.kill()
    with log.with_name("log.db-wal").open("r+b") as wal:
        wal.seek(offset)
        wal.write(bytes(PAGE))

    assert "peer verify" in laptop.run("remember", "more", check=False).stderr
    assert verified(laptop)["damaged"] == 0
    assert held(laptop, notes | EVERYTHING) == notes | EVERYTHING


@pytest.mark.parametrize("is_damaged", [True, False])
def test_export_reads_a_read_only_folder_and_says_what_it_could_not(prepared, machines, tmp_path, is_damaged):
    laptop, log = prepared.reset()
    if is_damaged:
        overwrite(log, page_holding(log, LATE_SESSION))
    reader = machines(home=shutil.copytree(laptop.home, tmp_path / "reader"))
    make_read_only(reader)

    done = reader.run("export", "-")

    missing = {word for word in EVERYTHING if word not in done.stdout}
    assert bool(missing) == is_damaged
    assert len(missing) <= MOST_ON_A_PAGE
    assert {word for word in EVERYTHING if word in done.stderr} == missing
    assert ("peer verify" in done.stderr) == is_damaged
