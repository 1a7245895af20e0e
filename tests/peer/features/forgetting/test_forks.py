"""A forgotten session's turns stay out of its forks, whose new turns are kept."""

import json
import uuid

from tests.support.machines import eventually
from tests.support.remains import remains
from tests.support.transcripts import as_lines, write_session

STEPS = [("user", "why does the quokkaberry build fail"), ("run", "make quokkaberry", "no quokkaberry here", 1)]


def records_in(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def prompt(text, session):
    return {"type": "user", "uuid": str(uuid.uuid4()), "sessionId": session, "message": {"content": text}}


def fork(original, machine, name, text):
    """Write a fork as Claude Code does: the original's records under a new session id, and then a new prompt."""
    records = [record | {"sessionId": name} for record in records_in(original)]
    path = machine.home / ".claude/projects" / original.parent.name / f"{name}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(as_lines([*records, prompt(text, name)]))


def story(machine, session):
    return [event["text"] for event in machine.json("show", session)["events"]]


def test_a_later_fork_keeps_only_its_new_turns_on_every_machine(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    original = write_session(laptop.home, "claude", STEPS, session="original")
    laptop.run("index")
    laptop.run("sync")
    desktop.stop()
    laptop.run("forget", "original", "--yes")
    with original.open("ab") as file:
        file.write(as_lines([prompt("more about quokkaberry, after it was forgotten", "original")]))
    laptop.run("index")

    fork(original, laptop, "near", "marmalade here")
    laptop.run("index")
    assert story(laptop, "near") == ["marmalade here"]
    assert not remains(laptop, "quokkaberry")

    # The desktop stores its fork whole, since it has not heard yet.
    laptop.stop()
    fork(original, desktop, "far", "marmalade there")
    desktop.run("index")
    assert len(story(desktop, "far")) == 5
    laptop.run("sync")
    for machine in desktop, laptop:
        eventually(lambda machine=machine: not remains(machine, "quokkaberry"))
        eventually(lambda machine=machine: len(machine.hits("marmalade")) == 2)
        assert story(machine, "far") == ["marmalade there"]

    assert laptop.json("unforget", "original")["restored"]
    assert len(story(laptop, "original")) == 4


def test_forgetting_a_fork_leaves_its_original_whole_and_names_it(laptop):
    original = write_session(laptop.home, "claude", STEPS, session="original")
    fork(original, laptop, "fork", "regretted")
    laptop.run("index")
    whole = story(laptop, "original")

    result = laptop.json("forget", "fork", "--yes")

    assert [origin["session"] for origin in result["holding"]] == ["original"]
    assert story(laptop, "original") == whole
    assert not remains(laptop, "regretted")


def test_an_import_does_not_bring_the_turns_back_in_a_fork(machines):
    laptop, other = machines("laptop"), machines("other")
    original = write_session(laptop.home, "claude", STEPS, session="original")
    fork(original, other, "fork", "marmalade")
    other.run("index")
    other.run("export", other.home / "memory.jsonl")
    laptop.run("index")
    laptop.run("forget", "original", "--yes")

    laptop.run("import", other.home / "memory.jsonl")

    assert story(laptop, "fork") == ["marmalade"]
    assert not remains(laptop, "quokkaberry")


def test_the_copy_that_resume_wrote_is_named(laptop):
    write_session(laptop.home, "claude", [*STEPS, ("assistant", "Fixed.")], session="original", cwd=str(laptop.home))
    laptop.run("index")
    copy = laptop.json("resume", "original", "--in", "codex", "--no-start")["transcript"]

    assert copy in laptop.run("forget", "original", "--yes").stdout
    assert laptop.json("forget", "--list")["copies"] == [copy]
