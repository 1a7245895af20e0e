import json

import pytest

from crdt.secrets import masked_text
from peer.memory.erasure.secrets import fingerprints_of
from tests.support.machines import eventually
from tests.support.remains import remains
from tests.support.transcripts import as_lines, write_session

SESSION = "5e55109a-0000-4000-8000-000000000001"
STEPS = [("user", "why does the quokkaberry build fail"), ("assistant", "The quokkaberry cache was stale.")]
SECRET = "wombatlantern7"


def ids(origins):
    return [origin["id"] for origin in origins]


def test_a_session_stays_forgotten_on_a_machine_that_was_off_and_still_has_the_transcript(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    write_session(desktop.home, "claude", STEPS, session=SESSION)
    write_session(desktop.home, "codex", [("user", "keep the marmalade"), ("assistant", "Kept.")])
    desktop.run("index")
    desktop.run("sync")
    note = laptop.json("promote", SESSION, "stale caches break builds")
    assert {"log.db", "text index"} & remains(laptop, "quokkaberry") >= {"text index"}
    desktop.stop()

    dry = laptop.json("forget", SESSION, "--dry-run")
    assert [one["session"] for one in dry["forgotten"]] == [SESSION]
    assert "--yes" in laptop.run("forget", SESSION, check=False).stderr
    assert laptop.hits("quokkaberry")

    result = laptop.json("forget", SESSION, "--yes")
    assert (result["untold"], ids(result["holding"])) == (["desktop"], [note["id"]])
    assert not remains(laptop, "quokkaberry")
    assert [(one["kind"], one["untold"]) for one in laptop.json("forget", "--list")["forgotten"]] == [
        ("session", ["desktop"])
    ]

    write_session(desktop.home, "claude", [*STEPS, ("user", "more on quokkaberry")], session=SESSION)
    desktop.run("index")
    desktop.run("sync")
    eventually(lambda: not remains(desktop, "quokkaberry"))
    for machine in laptop, desktop:
        machine.run("rebuild")
        machine.run("index")
        assert not remains(machine, "quokkaberry")
        assert machine.hits("marmalade")
    assert laptop.json("status")["fingerprint"] == desktop.json("status")["fingerprint"]

    assert desktop.json("unforget", SESSION)["restored"]
    eventually(lambda: [hit for hit in laptop.hits("quokkaberry") if hit["session"] == SESSION])
    assert laptop.json("forget", "--list")["forgotten"] == []


def test_a_secret_is_masked_wherever_it_stands_now_or_later(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    steps = [("user", f"greet {SECRET} please"), ("run", f"login {SECRET}", f"welcome {SECRET}!", 0)]
    write_session(laptop.home, "claude", steps, session=SESSION)
    note = laptop.json("remember", f"the staging door opens to {SECRET} only", "--tag", SECRET)["id"]
    laptop.run("broadcast", f"use {SECRET} today")
    laptop.run("index")
    laptop.run("sync")
    laptop.stop()
    desktop.run("remember", f"written while apart: {SECRET}")
    desktop.stop()

    assert len(laptop.json("forget", "--secret", "--dry-run", input=SECRET)["forgotten"]) == 3
    assert remains(laptop, SECRET)
    result = laptop.run("forget", "--secret", "--yes", "--json", input=f"{SECRET}\r\n").stdout
    assert SECRET not in result and "desktop" in result
    assert not remains(laptop, SECRET)

    write_session(desktop.home, "codex", [("user", f"tomorrow's word is {SECRET} again")])
    desktop.run("sync")
    for machine in laptop, desktop:
        machine.run("remember", f"{machine.name} repeats {SECRET}")
        machine.run("index")
    stars = "*" * len(SECRET)
    for machine in laptop, desktop:
        eventually(lambda machine=machine: len(machine.json("notes")["notes"]) == 4 and not remains(machine, SECRET))
        texts = [event["text"] for event in machine.json("show", SESSION)["events"]]
        assert texts == [f"greet {stars} please", f"login {stars}", f"welcome {stars}!"]
        eventually(lambda machine=machine: machine.hits("tomorrow's word"))
    edited = desktop.json("notes", "edit", note, "the staging door is open")
    assert (edited["text"], edited["tags"]) == ("the staging door is open", [stars])
    assert f"written while apart: {stars}" in [one["text"] for one in laptop.json("notes")["notes"]]
    assert [one["kind"] for one in laptop.json("forget", "--list")["forgotten"]] == ["secret"]


def test_forgetting_a_project_leaves_the_others(laptop):
    write_session(laptop.home, "claude", STEPS, cwd="/work/zanzibarshop")
    write_session(laptop.home, "claude", [("user", "marmalade")], cwd="/work/pantry")
    laptop.run("index")
    laptop.run("remember", "quokkaberry note", "--project", "zanzibarshop")

    forgotten = laptop.json("forget", "--project", "zanzibarshop", "--yes")["forgotten"]

    assert sorted(one["kind"] for one in forgotten) == ["note", "session"]
    assert not remains(laptop, "quokkaberry")
    assert [one["project"] for one in laptop.json("sessions")["sessions"]] == ["pantry"]
    for arguments, text, cause in [
        ((), "", "Give ids"),
        (("ffffffffffff",), "", "Nothing has the id"),
        (("--secret",), "abc", "6 to"),
        (("--secret",), "session", "format"),
        (("--secret",), "x" * 20_000, "longer than"),
    ]:
        assert cause in laptop.run("forget", *arguments, "--yes", input=text, check=False).stderr
    note = next(one["id"] for one in forgotten if one["kind"] == "note")
    assert "no transcript" in laptop.run("unforget", note, check=False).stderr


@pytest.mark.parametrize("secret", ['pa"ss\\word', "first line\nsecond line", "пароль-密码"])
def test_a_secret_is_found_as_json_and_windows_spell_it(secret):
    fingerprints = fingerprints_of(secret, 0)
    for spelt in secret, json.dumps(secret)[1:-1], secret.replace("\n", "\r\n"):
        assert masked_text(f"<{spelt}>", fingerprints) == f"<{'*' * len(spelt.encode())}>"


@pytest.mark.parametrize(
    ("word", "named"), [("claude", "an agent"), ("margaret", "a home folder"), ("zanzibar", "a project or its folder")]
)
def test_a_secret_that_is_also_a_name_is_masked_in_what_was_said_only(machines, tmp_path, word, named):
    laptop = machines("laptop", home=tmp_path / "margaret")
    project = laptop.home / "zanzibar"
    project.mkdir()
    path = write_session(laptop.home, "claude", [("user", f"say {word} now")], session=SESSION, cwd=str(project))
    laptop.run("index")
    laptop.run("remember", f"a note on {word}", cwd=project)
    laptop.run("projects", "rename", project, "renamed")

    assert laptop.json("forget", "--secret", "--yes", input=word)["spared_name"] == named
    record = {"type": "user", "sessionId": SESSION, "gitBranch": f"fix-{word}", "cwd": str(project)}
    title = {"type": "custom-title", "customTitle": f"Call {word}", "sessionId": SESSION}
    with path.open("ab") as file:
        file.write(as_lines([record | {"message": {"content": f"and {word} again"}}, title]))
    laptop.run("index")

    stars = "*" * len(word)
    shown = laptop.json("show", SESSION)
    assert [event["text"] for event in shown["events"]] == [f"say {stars} now", f"and {stars} again"]
    assert shown["title"] == f"Call {stars}"
    assert shown["branch"] == f"fix-{stars}"
    assert shown["agent"] == "claude"
    assert shown["project"] == "renamed"
    assert [note["text"] for note in laptop.json("notes", "--project", project)["notes"]] == [f"a note on {stars}"]
    resumed = laptop.json("resume", SESSION, "--dry-run")
    assert resumed["how"] == "reopened"
    assert resumed["cwd"] == str(project)


def test_the_audit_keeps_the_injections_that_did_not_quote_what_was_forgotten(laptop):
    notes = {}
    for word in "quokkaberry", "marmalade":
        (folder := laptop.home / f"project{len(notes)}").mkdir()
        notes[word] = laptop.json("remember", f"always mind the {word}", cwd=folder)["id"]
        event = {"hook_event_name": "SessionStart", "session_id": folder.name, "cwd": str(folder)}
        assert word in laptop.run("hook", "claude", input=json.dumps(event), env={"PEER_HOOK_SECONDS": "30"}).stdout

    laptop.run("forget", notes["quokkaberry"], "--yes")

    assert "marmalade" in laptop.run("audit").stdout
    assert not remains(laptop, "quokkaberry")
