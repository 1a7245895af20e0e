"""Codex's rolled-back turns and compaction summaries."""

import pytest
import zstandard

from tests.support.capture import captured
from tests.support.transcripts import as_lines, write_session


def said(role, text):
    return {"type": "response_item", "payload": {"type": "message", "role": role, "content": [{"text": text}]}}


def rolled_back(turns):
    return {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": turns}}


@pytest.mark.parametrize(("turns", "kept"), [(0, 6), (1, 4), (2, 2), (9, 0)])
def test_turns_that_were_rolled_back_go(tmp_path, turns, kept):
    steps = [("user", "one"), ("assistant", "1"), ("user", "two"), ("assistant", "2"), ("user", "three")]
    path = write_session(tmp_path, "codex", [*steps, ("run", "make", "", 0)])
    capture = captured("codex", tmp_path / ".codex")
    expected = [*["one", "1", "two", "2", "three", "make"][:kept], "four"]
    later = [said("user", "<turn_aborted>stopped</turn_aborted>"), rolled_back(turns), said("user", "four")]
    path.write_bytes(path.read_bytes() + as_lines(later))
    assert capture.read().session.texts("prompt", "reply", "command") == expected

    path.with_suffix(".jsonl.zst").write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    stored = len(capture.chunks)
    assert len(capture.read().chunks) == stored
    assert captured("codex", tmp_path / ".codex").session.texts("prompt", "reply", "command") == expected


def test_a_compaction_summary_is_no_reply(tmp_path):
    meta = {"type": "session_meta", "payload": {"id": "one", "cwd": "/shop", "history_mode": "paginated"}}
    compacted = {"type": "compacted", "payload": {"message": "So far"}}
    write_session(tmp_path, "codex", []).write_bytes(as_lines([meta, said("assistant", "So far"), compacted]))
    assert captured("codex", tmp_path / ".codex").session.story == [("compaction", "So far")]
