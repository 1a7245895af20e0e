"""What real clients wrote against a scripted model, with the vendors' prompts taken out."""

import json
import shutil
from pathlib import Path

import pytest

from tests.agents.stores import lay_out
from tests.support.capture import captured

RECORDED = Path(__file__).parent / "recorded"
ASKED, ANSWERED = "The discount check fails. Fix it.", "The percentage was used as a fraction."


@pytest.mark.parametrize("agent", ["gemini", "opencode", "pi", "qwen"])
def test_a_recording_reads_as_its_script_ran(agent, tmp_path):
    store = RECORDED / agent
    dump = store / "opencode.sql"
    capture = captured(agent, lay_out(tmp_path, {"opencode.db": dump.read_text()}) if dump.exists() else store)
    scripted = json.loads((store / "expected.json").read_text())["sessions"]

    assert (capture.skipped, capture.problems, len(capture.sessions)) == ({}, [], len(scripted))
    for expected in scripted:
        (session,) = (one for one in capture.sessions.values() if one.texts("prompt") == expected["prompts"])
        ran = [(one["command"], one["exit"]) for one in expected["commands"]]
        assert [(one.text, one.exit) for one in session.of("command")] == ran
        assert [f"{expected['cwd']}/{one.path}" for one in session.of("edit")] == expected.get("files_edited", [])
        assert set(expected["final_answers"]) <= set(session.texts("reply"))
        assert expected.get("compaction_summary", "") in "".join(session.texts("compaction"))
        assert (session.place.root, session.parent and session.parent.session) == (
            expected["cwd"],
            expected.get("parent"),
        )
        assert "MARK-" not in repr(session.texts("prompt", "reply", "tool"))


@pytest.mark.parametrize(
    ("agent", "exits", "requests"), [("cline", [1, 0], 8), ("continue", [1, None], 6), ("copilot", [1, 0], 9)]
)
def test_a_session_with_peer_wired_in_holds_none_of_its_text(agent, exits, requests):
    capture = captured(agent, RECORDED / agent)
    session, *subagents = sorted(capture.sessions.values(), key=lambda one: bool(one.parent))

    assert (capture.skipped, capture.problems, session.place.root) == ({}, [], "/home/dev/shop")
    assert (session.texts("prompt")[0], session.texts("reply")[0]) == (ASKED, ANSWERED)
    assert [(one.text, one.exit) for one in session.of("command")] == [("sh check.sh", exit) for exit in exits]
    assert [(one.kind, one.path, one.old) for one in session.of("read", "edit")] == [
        ("read", "cart.py", None),
        ("edit", "cart.py", "price * percent"),
    ]
    assert [(one.parent.session, one.story) for one in subagents] == [
        (session.id, [("prompt", "List the files."), ("reply", "There are two.")])
    ] * (agent != "continue")
    assert sum(used.tokens.input for one in capture.sessions.values() for used in one.of("usage")) == 1000 * requests
    assert "invoices" not in repr(capture.chunks).lower()


def test_aider_applies_only_the_edit_of_its_last_reply(tmp_path):
    session = captured("aider", shutil.copytree(RECORDED / "aider", tmp_path / "shop")).session

    assert session.texts("prompt") == [ASKED] and len(session.of("reply")) == 2
    assert [(one.path, one.text) for one in session.of("edit")] == [
        ("cart.py", "    return price - price * percent / 100\n")
    ]
