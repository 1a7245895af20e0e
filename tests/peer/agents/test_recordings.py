"""Reads transcripts that real clients wrote against a scripted model. The vendors' prompts were taken out."""

import json
import shutil
from pathlib import Path

import pytest

from tests.peer.agents.stores import lay_out
from tests.support.capture import captured

RECORDED = Path(__file__).parent / "recorded"
ASKED, ANSWERED = "The discount check fails. Fix it.", "The percentage was used as a fraction."


@pytest.mark.parametrize("agent", ["gemini", "opencode", "pi", "qwen"])
def test_a_recording_reads_as_its_script_ran(agent, tmp_path):
    store = RECORDED / agent
    dump = store / "opencode.sql"
    capture = captured(agent, lay_out(tmp_path, {"opencode.db": dump.read_text()}) if dump.exists() else store)
    scripted = json.loads((store / "expected.json").read_text())["sessions"]

    assert capture.skipped == {}
    assert capture.problems == []
    assert len(capture.sessions) == len(scripted)
    for expected in scripted:
        (session,) = (
            session for session in capture.sessions.values() if session.texts("prompt") == expected["prompts"]
        )
        ran = [(command["command"], command["exit"]) for command in expected["commands"]]
        assert [(event.text, event.exit) for event in session.of("command")] == ran
        assert [f"{expected['cwd']}/{event.path}" for event in session.of("edit")] == expected.get("files_edited", [])
        assert set(expected["final_answers"]) <= set(session.texts("reply"))
        assert expected.get("compaction_summary", "") in "".join(session.texts("compaction"))
        assert session.place.root == expected["cwd"]
        assert (session.parent and session.parent.session) == expected.get("parent")
        assert "MARK-" not in repr(session.texts("prompt", "reply", "tool"))


@pytest.mark.parametrize(
    ("agent", "exits", "requests"), [("cline", [1, 0], 8), ("continue", [1, None], 6), ("copilot", [1, 0], 9)]
)
def test_a_session_with_peer_wired_in_holds_none_of_its_text(agent, exits, requests):
    capture = captured(agent, RECORDED / agent)
    session, *subagents = sorted(capture.sessions.values(), key=lambda session: bool(session.parent))

    assert capture.skipped == {}
    assert capture.problems == []
    assert session.place.root == "/home/dev/shop"
    assert session.texts("prompt")[0] == ASKED
    assert session.texts("reply")[0] == ANSWERED
    assert [(event.text, event.exit) for event in session.of("command")] == [("sh check.sh", exit) for exit in exits]
    assert [(event.kind, event.path, event.old) for event in session.of("read", "edit")] == [
        ("read", "cart.py", None),
        ("edit", "cart.py", "price * percent"),
    ]
    delegated = session.id, [("prompt", "List the files."), ("reply", "There are two.")]
    expected_subagents = [] if agent == "continue" else [delegated]
    assert [(subagent.parent.session, subagent.story) for subagent in subagents] == expected_subagents
    usages = [usage for session in capture.sessions.values() for usage in session.of("usage")]
    assert sum(usage.tokens.input for usage in usages) == 1000 * requests
    assert "invoices" not in repr(capture.chunks).lower()


def test_aider_applies_only_the_edit_of_its_last_reply(tmp_path):
    session = captured("aider", shutil.copytree(RECORDED / "aider", tmp_path / "shop")).session

    assert session.texts("prompt") == [ASKED]
    assert len(session.of("reply")) == 2
    assert [(event.path, event.text) for event in session.of("edit")] == [
        ("cart.py", "    return price - price * percent / 100\n")
    ]
