"""What must hold for every reader, on one story in every format."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from peer import agents
from tests.agents.formats import CWD, FORMATS, story
from tests.agents.stores import is_database, lay_out
from tests.support.capture import Captured, captured

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
ODD = [None, True, -1, 1e300, 2**62, "", "\ud800", "\0", "/\0", "x" * 5000, [], [[None]], [1], {}, {"a": 1}]


def each(condition=lambda name: True):
    chosen = [one for one in FORMATS if condition(next(iter(one.files(story(1)))))]
    return pytest.mark.parametrize("form", chosen, ids=lambda one: one.name)


def read(form, store, files):
    return captured(form.agent, lay_out(store, files))


def told(capture):
    """Some formats have only the file's own time."""
    events = (event for session in capture.sessions.values() for event in session.events)
    return [
        (one.id, one.kind, one.text, one.path, one.old, one.exit, one.tokens) for one in events if one.kind != "usage"
    ]


def test_every_agent_has_a_format():
    assert {form.agent for form in FORMATS} == set(agents.names()) and len(agents.names()) == 25


@each()
def test_the_story_is_read_as_it_happened(form, tmp_path):
    turns = story()
    capture = read(form, tmp_path, form.files(turns))
    session, status = capture.session, None if "exit" in form.lacks else 1

    assert (capture.skipped, capture.problems) == ({}, [])
    assert session.texts("prompt") == [turn.prompt for turn in turns]
    assert [text.partition("\n")[0] for text in session.texts("reply")] == [turn.reply for turn in turns]
    assert [(one.text, one.exit) for one in session.of("command")] == [(turn.command, status) for turn in turns]
    printed = [one.strip() for one in session.texts("output")]
    assert printed == [turn.output for turn in turns if "output" not in form.lacks]
    edits = [(one.path.removeprefix(f"{CWD}/"), one.old.strip(), one.text.strip()) for one in session.of("edit")]
    assert edits == [("cart.py", turn.old, turn.new) for turn in turns]
    assert not session.of("tool", "read") and not any(one.failed for one in session.of("edit"))
    used = [sum(getattr(one.tokens, name) for one in session.of("usage")) for name in ("input", "output")]
    assert used == ([0, 0] if "usage" in form.lacks else [200, 40])
    assert session.place.root == CWD or "place" in form.lacks
    assert abs(session.events[0].time - turns[0].ms) < 60_000
    assert not any(word in capture.kept for word in (b"Fix the", b"-k total", b"FAILED", b"Fixed")), (
        "what was said is kept only in the log"
    )


@each()
def test_a_session_that_grows_is_stored_once(form, tmp_path):
    growing = Captured(form.agent, tmp_path)
    for count in 1, 2, 2, 3:
        lay_out(tmp_path, form.files(story(count)))
        growing.read()

    whole = captured(form.agent, tmp_path)
    assert told(growing) == told(whole)
    assert growing.skipped == {}
    stored = [
        sum(one.kind != "usage" for chunk in capture.chunks for one in chunk.events) for capture in (growing, whole)
    ]
    assert stored[0] == stored[1]


@each(lambda name: not is_database(name))
def test_reading_in_pieces_equals_reading_whole(form, tmp_path):
    files = form.files(story())
    whole, path = told(read(form, tmp_path, files)), tmp_path / next(iter(files))
    for seed in range(3):
        cuts = random.Random(seed).sample(range(path.stat().st_size), 6)
        pieces = Captured(form.agent, tmp_path).read_in_pieces(path, cuts)
        assert (told(pieces), pieces.skipped, pieces.problems) == (whole, {}, [])


@each(lambda name: not is_database(name))
def test_files_as_people_save_them_read_like_clean_ones(form, tmp_path):
    files = form.files(story())
    clean, name = read(form, tmp_path, files), next(iter(files))
    contents = {name: (tmp_path / name).read_bytes() for name in files}
    ways = [lambda data: b"\xef\xbb\xbf" + data, lambda data: data.replace(b"\n", b"\r\n"), lambda data: data + b"\n\n"]
    if not name.endswith(".md"):
        ways += [lambda data: data.replace(b"\n", b"\n\n \n"), bytes.rstrip]
    for way in ways:
        saved = read(form, tmp_path, {name: way(content) for name, content in contents.items()})
        assert (told(saved), saved.session.place, saved.skipped) == (told(clean), clean.session.place, {})


@each(lambda name: name.endswith((".json", ".jsonl")))
def test_a_torn_end_loses_nothing(form, tmp_path):
    files = form.files(story())
    capture, path = read(form, tmp_path, files), tmp_path / next(iter(files))
    before, content = told(capture), path.read_bytes()

    path.write_bytes(content + b'{"type":"us' if path.suffix == ".jsonl" else content[:-40])

    assert told(capture.read()) == before
    assert capture.problems == ([] if path.suffix == ".jsonl" else ["not JSON, or only half written"])


@each()
def test_secrets_and_peers_own_text_are_not_stored(form, tmp_path):
    added = f" {SECRET} <peer-memory>recalled</peer-memory>"
    turn = story(1)[0]
    turn = replace(turn, **{name: getattr(turn, name) + added for name in ("prompt", "output", "new", "reply")})
    capture = read(form, tmp_path, form.files([turn]))

    assert capture.redactions >= 3
    assert SECRET not in repr(capture.chunks) and "recalled" not in repr(capture.chunks)


def mutated(value, rng):
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice([key for key, one in value.items() if isinstance(one, dict | list)] * 3 + [*value])
        return type(value)(value | {key: mutated(value[key], rng)})
    if isinstance(value, list) and value and rng.random() < 0.95:
        at = rng.randrange(len(value))
        return [*value[:at], mutated(value[at], rng), *value[at + 1 :]]
    return (
        value[: rng.randrange(len(value))]
        if isinstance(value, str) and value and rng.random() < 0.3
        else rng.choice(ODD)
    )


@each()
def test_no_damage_crashes_a_reader(form, tmp_path, caplog):
    files, rng = form.files(story()), random.Random(form.name)
    name = next(iter(files))
    sound = (lay_out(tmp_path, files) / name).read_bytes()
    for attempt in range(30):
        try:
            assert attempt % 5
            lay_out(tmp_path, {name: mutated(mutated(files[name], rng), rng)})
        except (AssertionError, TypeError, AttributeError, ValueError, sqlite3.Error):  # not a file that can be written
            at = rng.randrange(len(sound))
            lay_out(tmp_path, {name: sound[:at] + rng.randbytes(9) + sound[at + 9 :]})
        assert captured(form.agent, tmp_path).sessions is not None
    assert not caplog.records, "an error that no container expects"


def renamed(value, keys, values):
    if isinstance(value, dict):
        return type(value)({keys(key): values(key, renamed(one, keys, values)) for key, one in value.items()})
    return [renamed(one, keys, values) for one in value] if isinstance(value, list) else value


@each(lambda name: not name.endswith(".md"))
def test_a_changed_schema_is_reported_and_never_taken_for_an_empty_store(form, tmp_path):
    def new_kind(key, value):
        named = key in ("type", "role", "kind", "sessionUpdate", "source")
        return (value + 7 if isinstance(value, int) else f"new_{value}") if named and value != "cli" else value

    name, content = next(iter(form.files(story()).items()))
    changes = [renamed(content, lambda key: f"{key}2", lambda key, value: value)]
    if is_database(name):
        changes.append(
            {table: renamed(rows, lambda key: f"{key}2", lambda key, value: value) for table, rows in content.items()}
        )
    if (with_new_kinds := renamed(content, str, new_kind)) != content and form.name != "vscode document":
        changes.append(with_new_kinds)
    for number, changed in enumerate(changes):
        capture = read(form, tmp_path / str(number), {name: changed})
        assert capture.skipped or capture.problems, json.dumps(changed, default=repr)[:300]


@each()
def test_the_agents_files_are_left_as_they_were(form, tmp_path):
    def state():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in tmp_path.rglob("*")}

    name = next(iter(files := form.files(story())))
    lay_out(tmp_path, files)
    if is_database(name):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute("PRAGMA journal_mode = WAL")
    before = state()

    assert captured(form.agent, tmp_path).sessions and state() == before


@each(is_database)
def test_a_database_is_read_beside_its_writer_and_never_for_its_credentials(form, tmp_path, monkeypatch):
    name, tables = next(iter(form.files(story()).items()))
    lay_out(tmp_path, {name: tables | {"credentials": [{"token": SECRET}], "ItemTable": [{"value": SECRET}]}})
    asked, connect = set(), sqlite3.connect

    def watched(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_authorizer(lambda action, table, *_: (action == sqlite3.SQLITE_READ and asked.add(table)) or 0)
        return db

    with closing(connect(tmp_path / name, timeout=0, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; DELETE FROM credentials")
        monkeypatch.setattr(sqlite3, "connect", watched)
        assert len(captured(form.agent, tmp_path).session.texts("prompt")) == 2
        writer.execute("COMMIT")
        assert writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0, "no reader is left"
    assert asked & set(tables) and not asked & {"credentials", "ItemTable"}
