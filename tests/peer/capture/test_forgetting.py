"""What forgetting does to capture's local state, and how capture goes on afterwards."""

import json
import subprocess
from contextlib import closing

import pytest

from crdt.erasure import SCRUB
from crdt.replica import Replica
from crdt.scrubs import unwrap
from crdt.secrets import fingerprint_of, masked_text
from crdt.sessions import CHUNK, Chunk
from crdt.store import Store
from peer.capture.state import CURSORS, STREAMS, cursor_of
from peer.capture.unmasking import Unmasker
from tests.support.transcripts import as_lines, write_session

WORD = "wombatlantern7"
STARS = "*" * len(WORD)


def open_log(machine):
    return closing(Store.open(machine.data / "log.db"))


def chunks(machine):
    """Return every stored chunk. The masked copies come first, since they replace the oldest."""
    with open_log(machine) as log:
        records = [*log.records_of_kind(SCRUB), *log.records_of_kind(CHUNK)]
    return [unwrap(record.entry, ()).read(Chunk) for record in records]


def story(machine):
    events = [event for chunk in chunks(machine) for event in chunk.events]
    return [event.path or event.text for event in events if event.kind in ("prompt", "edit")]


def files_with_word(machine):
    files = [path for path in machine.data.rglob("*") if path.is_file()]
    return [path.name for path in files if WORD.encode() in path.read_bytes()]


def append(path, *records):
    with path.open("ab") as file:
        file.write(as_lines(records))


def prompt(text, **fields):
    return {"type": "user", "sessionId": "one", "message": {"content": text}, **fields}


def edit(path, **fields):
    arguments = {"file_path": str(path), "old_string": "old", "new_string": "new"}
    call = {"type": "tool_use", "id": "call", "name": "Edit", "input": arguments}
    return {"type": "assistant", "sessionId": "one", "message": {"content": [call]}, **fields}


def forget_word(machine):
    machine.run("forget", "--secret", "--yes", input=WORD)


def test_a_forgotten_sessions_stream_goes_and_its_neighbours_stays(laptop):
    path = write_session(laptop.home, "claude", [("user", "regretted")], session="one")
    write_session(laptop.home, "claude", [("user", "kept")], session="two")
    laptop.run("index")

    def sessions_with_a_stream():
        with open_log(laptop) as log:
            return sorted(key.split()[1] for key in STREAMS.all(log))

    assert sessions_with_a_stream() == ["one", "two"]
    laptop.run("forget", "one", "--yes")
    assert sessions_with_a_stream() == ["two"]
    append(path, prompt("still regretted"))
    laptop.run("index")
    assert sessions_with_a_stream() == ["two"]


def test_a_secret_in_a_branch_a_title_and_folders_goes_while_capture_continues(laptop):
    project = laptop.home / f"shop-{WORD}"
    (project / "api").mkdir(parents=True)
    subprocess.run(["git", "init", "-q"], cwd=project, env=laptop.environment, check=True)
    agent_home = laptop.home / f"work-{WORD}"
    where = {"cwd": str(project / "api"), "gitBranch": f"fix-{WORD}"}
    title = {"type": "custom-title", "customTitle": f"Call {WORD}", "sessionId": "one"}
    path = write_session(agent_home, "claude", [], session="one", cwd=str(project))
    append(path, prompt("first", **where), title)
    laptop.run("index", env={"CLAUDE_CONFIG_DIR": str(agent_home / ".claude")})
    assert files_with_word(laptop)

    forget_word(laptop)
    assert files_with_word(laptop) == []

    # After a restart, the masked state is all that is known of the store and the project.
    laptop.stop()
    append(path, edit(project / "cart.py"), prompt("second", **where), title)
    laptop.run("index")
    append(path, prompt("third", **where))
    laptop.run("index")

    assert files_with_word(laptop) == []
    assert WORD not in repr(chunks(laptop))
    assert story(laptop) == ["first", "cart.py", "second", "third"]
    assert {chunk.revision for chunk in chunks(laptop)} == {0}
    assert {chunk.place.branch for chunk in chunks(laptop)} == {f"fix-{STARS}"}
    (report,) = laptop.json("sources")["stores"]
    assert report["sessions"] == 1
    assert report["waiting"] == 0
    with open_log(laptop) as log:
        (key,) = CURSORS.all(log)
        cursor = cursor_of(Replica(log), key)
    assert cursor.path == str(path)
    assert cursor.epoch == 0, "the file was read again from its start"


def test_a_history_file_in_a_masked_project_is_still_followed(laptop):
    project = laptop.home / "code/clients/deep/down" / f"shop-{WORD}"
    project.mkdir(parents=True)
    write_session(laptop.home, "claude", [("user", "first")], cwd=str(project))
    history = project / ".aider.chat.history.md"
    history.write_text("\n# aider chat started at 2025-01-02 03:04:05\n\n#### second  \n\nDone.\n")
    laptop.run("index")
    forget_word(laptop)
    laptop.stop()

    history.write_text(history.read_text() + "\n#### third  \n\nDone again.\n")
    laptop.run("index")
    assert sorted(story(laptop)) == ["first", "second", "third"]
    assert files_with_word(laptop) == []


@pytest.mark.parametrize("on_disk", [True, False])
def test_a_project_stays_excluded_when_its_name_is_forgotten(laptop, on_disk):
    project = laptop.home / WORD
    if on_disk:
        project.mkdir()
    laptop.configure(f"[capture]\nexclude = [{json.dumps(WORD)}]\n")
    path = write_session(laptop.home, "claude", [("user", "confidential")], session="one", cwd=str(project))
    write_session(laptop.home, "claude", [("user", "public")], session="two")
    laptop.run("index")
    forget_word(laptop)

    append(path, prompt("a record that names no folder"))
    laptop.run("index")
    append(path, prompt("one that does", cwd=str(project)))
    laptop.run("index")
    assert story(laptop) == ["public"]
    assert files_with_word(laptop) == ["settings.toml"]


def test_a_masked_path_is_not_taken_for_a_neighbour_of_the_same_length(tmp_path):
    fingerprints = [fingerprint_of(WORD.encode(), 0)]
    for name in "a" * len(WORD), WORD:
        (tmp_path / name / "api").mkdir(parents=True)
    real = str(tmp_path / WORD / "api")
    assert Unmasker(fingerprints).paths(masked_text(real, fingerprints)) == [real]
