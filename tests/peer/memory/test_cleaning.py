"""Redaction by the command and the file's name, as text is stored and after an upgrade."""

import json

import pytest

from crdt.scrubs import content_of
from peer.memory.redaction import service
from peer.memory.redaction.redactor import Redactor
from peer.memory.redaction.service import Cleaning
from peer.memory.state import CLEANING
from tests.peer.memory.credentials import HEX, made
from tests.support.capture import Captured, captured
from tests.support.transcripts import write_session

KEY = "a1" + made(36, HEX) + "2b"
COMMIT = "c3" + made(36, HEX) + "4d"
PASSWORD = "Maple" + made(5, "123456789") + "!"
SESSION = "5f0c2a1e-7b3d-4c8e-9a6f-1d2e3f4a5b6c"
STEPS = [
    ("user", f"The password for the staging database is {PASSWORD}"),
    ("run", "gh auth token", KEY, 0),
    ("run", "git rev-parse HEAD", COMMIT, 0),
    ("edit", "/home/dev/.pgpass", "", f"*:*:*:app:{PASSWORD}"),
    ("assistant", "Done."),
]


def test_a_result_is_redacted_by_its_command_wherever_the_reading_stops(tmp_path):
    path = write_session(tmp_path, "claude", STEPS)
    line_ends = [offset + 1 for offset, byte in enumerate(path.read_bytes()) if byte == ord("\n")]
    whole = captured("claude", tmp_path / ".claude")
    in_pieces = Captured("claude", tmp_path / ".claude").read_in_pieces(path, line_ends)
    assert in_pieces.session.texts("output") == ["[REDACTED:secret]", COMMIT]
    assert in_pieces.session.texts("edit") == ["*:*:*:app:[REDACTED:password]"]
    assert in_pieces.session.events == whole.session.events


def test_a_cursor_does_not_keep_the_command_of_a_pending_call(tmp_path):
    path = write_session(tmp_path, "claude", STEPS[:2])
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    assert b"auth token" not in captured("claude", tmp_path / ".claude").kept


def stored(machine):
    return b"".join(content_of(entry) for _, entry in machine.log.store.records_after(0, 1 << 30)).decode("latin-1")


async def test_an_attached_file_is_redacted_by_its_name(local):
    laptop = await local("laptop")
    for name, text in {"master.key": KEY, "REVISION": COMMIT}.items():
        (laptop.home / name).write_text(text + "\n")
        await laptop("asset add", laptop.home / name)
    assert KEY not in stored(laptop)
    assert COMMIT in stored(laptop)


@pytest.fixture
async def before_upgrade(local, monkeypatch):
    """Return a machine that stored secrets while its rules found none."""
    laptop = await local("laptop")
    path = write_session(laptop.home, "claude", STEPS, session=SESSION)
    (laptop.home / "master.key").write_text(KEY + "\n")
    with monkeypatch.context() as patch:
        patch.setattr(Redactor, "redacted", lambda _, text, *args, **options: (text, 0))
        patch.setattr(Redactor, "secrets", lambda *_: [])
        await laptop("import", path)
        await laptop("remember", f"Staging: log in as admin / {PASSWORD} after {COMMIT}")
        edited = await laptop("remember", f"The old token is {KEY}")
        await laptop("notes edit", edited["id"], "The old token is gone")
        await laptop("broadcast", f"Use the password {PASSWORD} for now")
        await laptop("asset add", laptop.home / "master.key")
    assert KEY in stored(laptop)
    assert PASSWORD in stored(laptop)
    return laptop


async def test_an_upgrade_masks_stored_secrets_and_nothing_else(before_upgrade):
    laptop = before_upgrade
    story = await laptop.story(SESSION)
    await laptop.machine.service(Cleaning).run()
    assert KEY not in stored(laptop)
    assert PASSWORD not in stored(laptop)
    expected = json.dumps(story).replace(KEY, "*" * len(KEY)).replace(PASSWORD, "*" * len(PASSWORD))
    assert json.dumps(await laptop.story(SESSION)) == expected
    notes = {note["text"] for note in (await laptop("notes"))["notes"]}
    assert notes == {f"Staging: log in as admin / {'*' * len(PASSWORD)} after {COMMIT}", "The old token is gone"}


async def test_cleaning_goes_on_where_it_stopped_and_happens_once(before_upgrade, monkeypatch):
    laptop = before_upgrade
    cleaning = laptop.machine.service(Cleaning)
    search_batch = service._search_batch
    starts = []

    def fail_once(log, progress, *arguments):
        starts.append(progress.arrival)
        if len(starts) == 3:
            raise OSError
        return search_batch(log, progress, *arguments)

    monkeypatch.setattr(service, "BATCH_BYTES", 1)
    monkeypatch.setattr(service, "_search_batch", fail_once)
    with pytest.raises(OSError):
        await cleaning.run()
    await cleaning.run()
    assert starts[3] == starts[2] > 0
    assert PASSWORD not in stored(laptop)
    assert CLEANING.get(laptop.machine, "progress").is_done
    batches = len(starts)
    await cleaning.run()
    assert len(starts) == batches


async def test_guesses_and_the_users_patterns_do_not_change_what_is_stored(local, monkeypatch):
    laptop = await local("laptop")
    text = f"ACME-123456 has the document {made(64)}"
    with monkeypatch.context() as patch:
        patch.setattr(Redactor, "secrets", lambda *_: [])
        await laptop("remember", text)
    laptop.configure("[capture]\nredact = ['ACME-\\d+']")
    await laptop.machine.service(Cleaning).run()
    assert text in stored(laptop)
