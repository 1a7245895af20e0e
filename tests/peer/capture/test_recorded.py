"""Transcripts that the real clients wrote against a scripted model, beside what the script really did."""

import json
import random
import shutil
from pathlib import Path

import pytest

from tests.support.capture import Captured, captured

RECORDED = Path(__file__).parent / "recorded"
SESSIONS = [
    pytest.param(agent, session, id=f"{agent}: {session['kind']}")
    for agent in ("claude", "codex")
    for session in json.loads((RECORDED / agent / "expected.json").read_text())["sessions"]
]


def copy_transcript(agent, expected, store):
    """Copy one transcript into a store of its own."""
    name = expected["transcript"].partition("/")[2]
    (store / name).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(RECORDED / agent / name, store / name))


def events(capture):
    return {id: session.events for id, session in capture.sessions.items()}


@pytest.mark.parametrize(("agent", "expected"), SESSIONS)
def test_a_session_reads_as_it_happened(agent, expected):
    capture = captured(agent, RECORDED / agent)
    assert capture.skipped == {}
    assert capture.problems == []
    assert capture.redactions == 0
    if not expected["prompts"]:
        assert expected["session_id"] not in capture.sessions
        return
    session = capture.sessions[expected["session_id"]]
    parent = capture.sessions.get(expected.get("forked_from"))
    copied = {event.id for event in parent.events} if parent else set()
    session.events = [event for event in session.events if event.id not in copied]
    ran = expected["commands"] + expected.get("user_shell_commands", [])

    assert session.texts("prompt") == expected["prompts"]
    assert [(event.text, event.exit) for event in session.of("command")] == [
        (command["command"], command["exit"] if command.get("exit_recorded", True) else None) for command in ran
    ]
    assert [f"{expected['cwd']}/{event.path}" for event in session.of("edit")] == expected.get("files_edited", [])
    assert [text for text in session.texts("reply") if text in expected["final_answers"]] == expected["final_answers"]
    assert expected.get("compaction_summary", "") in "".join(session.texts("compaction"))
    assert session.place.root == expected["cwd"]
    assert session.place.branch == expected["git_branch"]
    assert session.title == expected.get("title", "")
    assert (session.parent and session.parent.session) == (expected.get("parent") or expected.get("forked_from"))
    assert "MARK-" not in repr(session.events), "what hooks injected or Peer recalled"
    assert b"discount test" not in capture.kept


@pytest.mark.parametrize(("agent", "expected"), SESSIONS)
def test_reading_in_pieces_equals_reading_whole(agent, expected, tmp_path):
    path = copy_transcript(agent, expected, tmp_path)
    whole = captured(agent, tmp_path)
    content = path.read_bytes()
    rng = random.Random(1)
    line_ends = [offset for offset, byte in enumerate(content) if byte == ord("\n")]
    for cuts in line_ends, [end + 1 for end in line_ends], rng.sample(range(len(content)), 25):
        pieces = Captured(agent, tmp_path).read_in_pieces(path, cuts)
        assert events(pieces) == events(whole)
        assert sum(len(chunk.events) for chunk in pieces.chunks) == sum(len(chunk.events) for chunk in whole.chunks)
        assert pieces.skipped == {}


@pytest.mark.parametrize(("agent", "expected"), SESSIONS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(agent, expected, tmp_path):
    path = copy_transcript(agent, expected, tmp_path)
    clean = events(captured(agent, tmp_path))
    content = path.read_bytes()
    for saved in (
        b"\xef\xbb\xbf" + content,
        content.replace(b"\n", b"\r\n"),
        content.replace(b"\n", b"\n\n \n"),
        content.rstrip(),
        content + b'{"type":"user","message":{"content":"to',
        content + b"\0" * 500,
    ):
        path.write_bytes(saved)
        capture = captured(agent, tmp_path)
        assert events(capture) == clean
        assert capture.skipped == {}
        assert capture.problems == []


def mutated(value, rng):
    """Return a JSON value in which one part, at any depth, is replaced by something of a wrong type or size."""
    if isinstance(value, dict) and value and rng.random() < 0.85:
        key = rng.choice([key for key in value if key in ("message", "payload", "content", "item")] * 6 + [*value])
        return value | {key: mutated(value[key], rng)}
    if isinstance(value, list) and value and rng.random() < 0.85:
        return [mutated(value[0], rng), *value[1:]]
    return rng.choice([None, True, -1, 1e300, 2**70, "", "\ud800", "\0", "/\0", "x" * 5000, [], [[None]], {}, {"a": 1}])


@pytest.mark.parametrize(("agent", "expected"), SESSIONS)
def test_no_damage_to_a_record_costs_the_rest(agent, expected, tmp_path):
    path = copy_transcript(agent, expected, tmp_path)
    rng = random.Random(expected["session_id"])
    lines = path.read_bytes().splitlines()
    last = {
        "claude": {"type": "assistant", "message": {"content": "the last word"}},
        "codex": {"type": "event_msg", "payload": {"type": "agent_message", "message": "the last word"}},
    }[agent]
    for _ in range(25):
        damaged = [
            json.dumps(mutated(json.loads(line), rng)).encode() if rng.random() < 0.4 else line for line in lines
        ]
        torn = rng.randrange(len(lines))
        damaged[torn] = damaged[torn][: rng.randrange(200)] + rng.randbytes(20)
        path.write_bytes(b"\n".join([*damaged, json.dumps(last).encode(), b""]))
        capture = captured(agent, tmp_path)
        assert capture.problems == []
        assert any("the last word" in session.texts("reply") for session in capture.sessions.values())
