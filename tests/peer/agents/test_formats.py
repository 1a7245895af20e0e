"""What must hold for every reader. Each test runs on the same session, written in each format."""

import json
import random
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from peer import agents
from tests.peer.agents.formats import CWD, FORMATS, story
from tests.peer.agents.stores import is_database, lay_out
from tests.support.capture import Captured, captured

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
ODD = [None, True, -1, 1e300, 2**62, "", "\ud800", "\0", "/\0", "x" * 5000, [], [[None]], [1], {}, {"a": 1}]


def for_formats(condition=lambda name: True):
    """Run a test on each format whose main file's name meets the condition."""
    chosen = [form for form in FORMATS if condition(next(iter(form.files(story(1)))))]
    return pytest.mark.parametrize("form", chosen, ids=lambda form: form.name)


def read(form, store, files):
    return captured(form.agent, lay_out(store, files))


def comparable_events(capture):
    """Return the events to compare, without their times, since some formats have only the file's own time."""
    events = (event for session in capture.sessions.values() for event in session.events)
    return [
        (event.id, event.kind, event.text, event.path, event.old, event.exit, event.tokens)
        for event in events
        if event.kind != "usage"
    ]


def stored_count(capture):
    return sum(event.kind != "usage" for chunk in capture.chunks for event in chunk.events)


def test_every_agent_has_a_format():
    assert {form.agent for form in FORMATS} == set(agents.names())
    assert len(agents.names()) == 25


@for_formats()
def test_the_story_is_read_as_it_happened(form, tmp_path):
    turns = story()
    capture = read(form, tmp_path, form.files(turns))
    session = capture.session
    status = None if "exit" in form.lacks else 1

    assert capture.skipped == {}
    assert capture.problems == []
    assert session.texts("prompt") == [turn.prompt for turn in turns]
    assert [text.partition("\n")[0] for text in session.texts("reply")] == [turn.reply for turn in turns]
    assert [(event.text, event.exit) for event in session.of("command")] == [(turn.command, status) for turn in turns]
    printed = [text.strip() for text in session.texts("output")]
    assert printed == [turn.output for turn in turns if "output" not in form.lacks]
    edits = [
        (event.path.removeprefix(f"{CWD}/"), event.old.strip(), event.text.strip()) for event in session.of("edit")
    ]
    assert edits == [("cart.py", turn.old, turn.new) for turn in turns]
    assert not session.of("tool", "read")
    assert not any(event.failed for event in session.of("edit"))
    usage = [sum(getattr(event.tokens, name) for event in session.of("usage")) for name in ("input", "output")]
    assert usage == ([0, 0] if "usage" in form.lacks else [200, 40])
    assert session.place.root == CWD or "place" in form.lacks
    assert abs(session.events[0].time - turns[0].ms) < 60_000
    for words in b"Fix the", b"-k total", b"FAILED", b"Fixed":
        assert words not in capture.kept, "what was said is kept only in the log"


@for_formats()
def test_a_session_that_grows_is_stored_once(form, tmp_path):
    growing = Captured(form.agent, tmp_path)
    for count in 1, 2, 2, 3:
        lay_out(tmp_path, form.files(story(count)))
        growing.read()

    whole = captured(form.agent, tmp_path)
    assert comparable_events(growing) == comparable_events(whole)
    assert growing.skipped == {}
    assert stored_count(growing) == stored_count(whole)


@for_formats(lambda name: not is_database(name))
def test_reading_in_pieces_equals_reading_whole(form, tmp_path):
    files = form.files(story())
    whole = comparable_events(read(form, tmp_path, files))
    path = tmp_path / next(iter(files))
    for seed in range(3):
        cuts = random.Random(seed).sample(range(path.stat().st_size), 6)
        pieces = Captured(form.agent, tmp_path).read_in_pieces(path, cuts)
        assert comparable_events(pieces) == whole
        assert pieces.skipped == {}
        assert pieces.problems == []


@for_formats(lambda name: not is_database(name))
def test_files_as_people_save_them_read_like_clean_ones(form, tmp_path):
    files = form.files(story())
    clean = read(form, tmp_path, files)
    name = next(iter(files))
    contents = {name: (tmp_path / name).read_bytes() for name in files}
    variations = [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data + b"\n\n",
    ]
    if not name.endswith(".md"):
        variations += [lambda data: data.replace(b"\n", b"\n\n \n"), bytes.rstrip]
    for vary in variations:
        saved = read(form, tmp_path, {name: vary(content) for name, content in contents.items()})
        assert comparable_events(saved) == comparable_events(clean)
        assert saved.session.place == clean.session.place
        assert saved.skipped == {}


@for_formats(lambda name: name.endswith((".json", ".jsonl")))
def test_a_torn_end_loses_nothing(form, tmp_path):
    files = form.files(story())
    capture = read(form, tmp_path, files)
    path = tmp_path / next(iter(files))
    before = comparable_events(capture)
    content = path.read_bytes()

    path.write_bytes(content + b'{"type":"us' if path.suffix == ".jsonl" else content[:-40])

    assert comparable_events(capture.read()) == before
    assert capture.problems == ([] if path.suffix == ".jsonl" else ["not JSON, or only half written"])


@for_formats()
def test_secrets_and_peers_own_text_are_not_stored(form, tmp_path):
    added = f" {SECRET} <peer-memory>recalled</peer-memory>"
    turn = story(1)[0]
    turn = replace(turn, **{name: getattr(turn, name) + added for name in ("prompt", "output", "new", "reply")})
    capture = read(form, tmp_path, form.files([turn]))

    assert capture.redactions >= 3
    assert SECRET not in repr(capture.chunks)
    assert "recalled" not in repr(capture.chunks)


def mutated(value, rng):
    """Return a copy of a JSON value with one part, chosen at random, cut short or replaced by an odd value."""
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice([key for key, member in value.items() if isinstance(member, dict | list)] * 3 + [*value])
        return type(value)(value | {key: mutated(value[key], rng)})
    if isinstance(value, list) and value and rng.random() < 0.95:
        index = rng.randrange(len(value))
        return [*value[:index], mutated(value[index], rng), *value[index + 1 :]]
    if isinstance(value, str) and value and rng.random() < 0.3:
        return value[: rng.randrange(len(value))]
    return rng.choice(ODD)


@for_formats()
def test_no_damage_crashes_a_reader(form, tmp_path, caplog):
    files = form.files(story())
    rng = random.Random(form.name)
    name = next(iter(files))
    intact = (lay_out(tmp_path, files) / name).read_bytes()
    for attempt in range(30):
        damage_bytes = attempt % 5 == 0
        if not damage_bytes:
            try:
                lay_out(tmp_path, {name: mutated(mutated(files[name], rng), rng)})
            except (TypeError, AttributeError, ValueError, sqlite3.Error):  # not a file that can be written
                damage_bytes = True
        if damage_bytes:
            at = rng.randrange(len(intact))
            lay_out(tmp_path, {name: intact[:at] + rng.randbytes(9) + intact[at + 9 :]})
        assert captured(form.agent, tmp_path).sessions is not None
    assert not caplog.records, "an error that no container expects"


def renamed(value, keys, values):
    if isinstance(value, dict):
        return type(value)({keys(key): values(key, renamed(member, keys, values)) for key, member in value.items()})
    return [renamed(member, keys, values) for member in value] if isinstance(value, list) else value


@for_formats(lambda name: not name.endswith(".md"))
def test_a_changed_schema_is_reported_and_never_taken_for_an_empty_store(form, tmp_path):
    def new_kind(key, value):
        if key not in ("type", "role", "kind", "sessionUpdate", "source") or value == "cli":
            return value
        return value + 7 if isinstance(value, int) else f"new_{value}"

    name, content = next(iter(form.files(story()).items()))
    changes = [renamed(content, lambda key: f"{key}2", lambda key, value: value)]
    if is_database(name):
        changes.append(
            {table: renamed(rows, lambda key: f"{key}2", lambda key, value: value) for table, rows in content.items()}
        )
    with_new_kinds = renamed(content, str, new_kind)
    if with_new_kinds != content and form.name != "vscode document":
        changes.append(with_new_kinds)
    for number, changed in enumerate(changes):
        capture = read(form, tmp_path / str(number), {name: changed})
        assert capture.skipped or capture.problems, json.dumps(changed, default=repr)[:300]


@for_formats()
def test_the_agents_files_are_left_as_they_were(form, tmp_path):
    def state():
        return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in tmp_path.rglob("*")}

    files = form.files(story())
    name = next(iter(files))
    lay_out(tmp_path, files)
    if is_database(name):
        with closing(sqlite3.connect(tmp_path / name)) as db:
            db.execute("PRAGMA journal_mode = WAL")
    before = state()

    assert captured(form.agent, tmp_path).sessions
    assert state() == before


@for_formats(is_database)
def test_a_database_is_read_beside_its_writer_and_never_for_its_credentials(form, tmp_path, monkeypatch):
    name, tables = next(iter(form.files(story()).items()))
    lay_out(tmp_path, {name: tables | {"credentials": [{"token": SECRET}], "ItemTable": [{"value": SECRET}]}})
    asked = set()
    connect = sqlite3.connect

    def note_read(action, table, *_):
        if action == sqlite3.SQLITE_READ:
            asked.add(table)
        return sqlite3.SQLITE_OK

    def watched(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_authorizer(note_read)
        return db

    with closing(connect(tmp_path / name, timeout=0, isolation_level=None)) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; DELETE FROM credentials")
        monkeypatch.setattr(sqlite3, "connect", watched)
        assert len(captured(form.agent, tmp_path).session.texts("prompt")) == 2
        writer.execute("COMMIT")
        assert writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 0, "no reader is left"
    assert asked & set(tables)
    assert not asked & {"credentials", "ItemTable"}
