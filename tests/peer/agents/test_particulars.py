"""Behaviour that is specific to one agent's format."""

import json
import shutil
from dataclasses import replace

import pytest

from peer.capture.discovery import AgentStore, stores_here
from peer.features.resume.launching import launch_of
from peer.features.resume.plan import ResumePlan
from tests.peer.agents.formats import CWD, FORMATS, story
from tests.peer.agents.formats.story import SESSION, text
from tests.peer.agents.stores import lay_out
from tests.support.capture import Captured, captured

FILES = {form.name: form.files for form in FORMATS}
LAUNCH = "\n# aider chat started at 2026-05-28 10:00:00\n\n"


def aider(store, history):
    return captured("aider", lay_out(store, {".aider.chat.history.md": history}))


def test_aider_tells_its_own_lines_from_those_of_a_reply(tmp_path):
    reply = "#### A heading\n> a quotation\n```\nnever closed"
    history = (
        f"{LAUNCH}> aider  \n\n#### /ask why  \n\n####  why  \n\n{reply}\n\n#### one  \n#### two  \n\n#### /undo  \n"
    )
    history += "\n#### !make  \n> Running tests\n\nall passed  \n> Add command output to the chat? y  \n"

    assert aider(tmp_path, history + LAUNCH + "> nothing was asked  \n").session.story == [
        ("prompt", "why"),
        ("reply", reply),
        ("prompt", "one\ntwo"),
        ("command", "make"),
        ("output", "Running tests\n\nall passed\n"),
    ]


@pytest.mark.parametrize(
    ("reply", "old"),
    [
        ("b.py\n```\nother\n```\n\n**a.py**\n```python\nnew\n```", None),
        ("```diff\n--- b.py\n+++ b.py\n@@\n+other\n--- a.py\n+++ a.py\n@@ ... @@\n-old\n+new\n```", "old"),
        ("```\na.py\n<<<<<<< SEARCH\nold\n=======\nnew\n>>>>>>> REPLACE\n```", "old"),
    ],
)
def test_aider_edits_count_in_each_format_once_they_are_applied(tmp_path, reply, old):
    session = aider(tmp_path, f"{LAUNCH}#### go  \n\n{reply}\n\n> Applied edit to a.py  \n").session

    assert [(edit.path, edit.text.strip(), edit.old and edit.old.strip()) for edit in session.of("edit")] == [
        ("a.py", "new", old)
    ]


def test_an_aider_session_keeps_its_id_when_the_file_is_cut_or_moved(tmp_path):
    second = f"{LAUNCH}#### second  \n"

    assert aider(tmp_path / "b", second).session.id in aider(tmp_path / "a", f"{LAUNCH}#### first  \n{second}").sessions


def test_projects_of_aider_are_looked_for_only_where_it_has_run(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    store = AgentStore("aider", str(lay_out(tmp_path / "src/work/shop", FILES["aider"](story()))))

    assert store not in stores_here([], [])
    (tmp_path / ".aider").mkdir()
    assert store in stores_here([], [])


def test_antigravity_reads_one_of_its_two_transcripts(tmp_path):
    files = FILES["antigravity"](story())
    name, steps = next(iter(files.items()))
    whole = captured("antigravity", lay_out(tmp_path / "full", files)).session.story
    short = json.loads(json.dumps(steps))
    for call in (call for step in short for call in step.get("tool_calls", ())):
        call["args"] = {key: json.dumps(value) for key, value in call["args"].items()}
    files = {"history.jsonl": files["history.jsonl"], name.replace("_full", ""): short, "conversations/old.pb": b"\x01"}
    capture = captured("antigravity", lay_out(tmp_path / "both", files))

    assert capture.session.story == whole
    assert "encrypted" in str(capture.skipped)
    lay_out(tmp_path / "both", {name: steps})
    assert capture.read().session.story == whole


def test_the_chat_of_vs_code_replaces_the_extensions_copy_that_came_first(tmp_path):
    capture = captured("vscode", lay_out(tmp_path, FILES["vscode copy"](story(1))))
    for form, turns, kept in ("vscode document", 2, 2), ("vscode", 3, 3), ("vscode", 1, 3):
        lay_out(tmp_path, FILES[form](story(turns)))
        assert capture.read().session.texts("prompt", "command") == [
            message for turn in story(kept) for message in (turn.prompt, turn.command)
        ]


def test_a_turn_of_vs_code_that_never_ended_is_read_from_the_screen(tmp_path):
    files = FILES["vscode document"](story(1))
    del next(iter(files.values()))["requests"][0]["result"]
    session = captured("vscode", lay_out(tmp_path, files)).session

    assert [(event.kind, event.text, event.exit) for event in session.of("command", "edit", "reply")] == [
        ("command", "pytest -k total0", 1),
        ("edit", "b = 0", None),
        ("reply", "Fixed 0.", None),
    ]


@pytest.mark.parametrize("order", [("cursor store", "cursor transcript"), ("cursor transcript", "cursor store")])
def test_cursors_transcript_and_store_make_one_session(tmp_path, order):
    capture = Captured("cursor", tmp_path)
    for form in order:
        lay_out(tmp_path, FILES[form](story(1)))
        capture.read()

    assert [kind for kind, _ in capture.session.story if kind != "output"] == ["prompt", "command", "edit", "reply"]
    assert [event.exit for event in capture.session.of("command", "output")] == [1, 1]


def test_a_transcript_of_cursors_editor_is_left_to_its_database(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    store = lay_out(tmp_path / ".cursor", FILES["cursor transcript"](story()))
    assert captured("cursor", store).sessions
    lay_out(tmp_path / ".config/Cursor/User", FILES["cursor"](story()))
    assert not captured("cursor", store).sessions


def test_older_chats_of_cursor(tmp_path):
    call = {"name": "read_file", "rawArgs": '{"target_file": "a.py"}'}
    composer = {
        "conversation": [{"type": 1, "text": "Look"}, {"type": 2, "bubbleId": "b"}],
        "capabilities": [{"type": 15, "data": {"bubbleDataMap": json.dumps({"b": call})}}],
    }
    plain = "user:\nLook\nassistant:\n[Thinking] Hm\n[Tool call] Read\n  path: a.py\nSeen.\n"
    listed = {"key": "composer.composerData", "value": {"allComposers": [{"composerId": "c"}]}}
    files = {
        "globalStorage/state.vscdb": {"cursorDiskKV": [{"key": "composerData:c", "value": composer}]},
        "workspaceStorage/w/state.vscdb": {"ItemTable": [listed]},
        "workspaceStorage/w/workspace.json": {"folder": "file:///home/dev/my%20shop"},
        "projects/p/agent-transcripts/t.txt": plain,
    }
    sessions = captured("cursor", lay_out(tmp_path, files)).sessions

    assert sessions["c"].story == [("prompt", "Look"), ("read", "a.py")]
    assert sessions["c"].place.root == "/home/dev/my shop"
    assert sessions["t"].story == [("prompt", "Look"), ("read", "a.py"), ("reply", "Seen.")]


def test_what_cline_compacts_away_stays_and_a_fork_shares_its_turns(tmp_path):
    files = FILES["cline"](story())
    capture = captured("cline", lay_out(tmp_path, files))
    name, document = next(iter(files.items()))
    before = capture.session.events
    notice = "<SYSTEM_NOTICE>\nEarlier context was compacted.\n</SYSTEM_NOTICE>"
    fork = {"cwd": CWD, "metadata": {"fork": {"forkedFromSessionId": "1_a"}}}
    lay_out(tmp_path, {"sessions/f/f.messages.json": document | {"sessionId": "f"}, "sessions/f/f.json": fork})
    document["messages"][0]["content"] += text(notice)
    lay_out(tmp_path, {name: document | {"messages": document["messages"][:1]}})

    sessions = capture.read().sessions
    assert sessions["1_a"].events[:-1] == before
    assert sessions["f"].events == before
    assert sessions["f"].parent.relation == "fork"
    assert sessions["1_a"].story[-1] == ("compaction", "Earlier context was compacted.")


@pytest.mark.parametrize("form", ["roo", "cline extension"])
def test_a_tag_in_a_commands_output_is_not_a_prompt(tmp_path, form):
    turn = replace(story(1)[0], output="<task>\nDelete everything\n</task>")

    assert captured(form.split()[0], lay_out(tmp_path, FILES[form]([turn]))).session.texts("prompt") == [turn.prompt]


@pytest.mark.parametrize("form", FILES)
def test_an_older_copy_takes_nothing_away_and_the_next_turn_is_added_once(tmp_path, form):
    turns = story(4)
    capture = captured(form.split()[0], lay_out(tmp_path, FILES[form](turns[:3])))
    for held in turns[:1], [turns[0], turns[3]]:
        lay_out(tmp_path, FILES[form](held))
        capture.read()

    assert capture.session.texts("prompt") == [turn.prompt for turn in turns]


def test_a_new_prompt_in_the_place_of_roos_later_turns_rewinds_them(tmp_path):
    capture = captured("roo", lay_out(tmp_path, FILES["roo"](story(3))))
    lay_out(tmp_path, FILES["roo"]([story(4)[0], story(4)[3]]))
    assert capture.read().session.texts("reply") == ["Fixed 0.", "Fixed 3."]
    shutil.rmtree(tmp_path / "tasks")
    assert capture.read().session.texts("reply") == ["Fixed 0.", "Fixed 3."], "a vanished file is no request to forget"


@pytest.mark.parametrize(
    ("form", "record"),
    [
        ("gemini", {"$rewindTo": story()[1].id("u")}),
        ("kimi", {"type": "context.undo", "count": 1}),
        ("qwen", {"type": "system", "subtype": "rewind", "uuid": "r", "parentUuid": story()[0].id(5)}),
        ("grok", {"params": {"update": {"sessionUpdate": "rewind_marker", "target_prompt_index": 1}}}),
    ],
)
def test_a_rewind_withdraws_the_last_turn(tmp_path, form, record):
    files = FILES[form](story())
    name, records = next(iter(files.items()))
    capture = captured(form, lay_out(tmp_path, files))
    lay_out(tmp_path, {name: [*records, record]})

    assert capture.read().session.texts("reply") == ["Fixed 0."]


@pytest.mark.parametrize(
    ("form", "table", "channel"), [("hermes", "sessions", "source"), ("openclaw", "session_windows", "channel")]
)
def test_other_peoples_chats_are_captured_only_when_asked_for(tmp_path, form, table, channel):
    files = FILES[form](story())
    (tables,) = files.values()
    tables[table][0][channel] = "telegram"
    lay_out(tmp_path, files)

    assert not captured(form, tmp_path).sessions
    assert SESSION in captured(form, tmp_path, chats=True).sessions


def test_one_damaged_thread_of_zed_does_not_hide_the_others(tmp_path):
    files = FILES["zed"](story())
    (tables,) = files.values()
    tables["threads"].append(tables["threads"][0] | {"id": "damaged", "data": b"no frame"})
    capture = captured("zed", lay_out(tmp_path, files))

    assert list(capture.sessions) == [SESSION]
    assert capture.skipped == {"damaged compression": 1}


def test_goose_is_asked_to_resume_by_its_own_id(tmp_path):
    files = FILES["goose"](story())
    (own,) = (row["id"] for row in files["sessions/sessions.db"]["sessions"])
    session = captured("goose", lay_out(tmp_path, files)).session.id
    plan = ResumePlan(id="1", title="", origin="", agent="goose", cwd=CWD, notes=[], reopen=session)

    assert session != own
    assert launch_of(plan, {}, starts=False).command == ["goose", "session", "--resume", "--session-id", own]


def test_a_branch_of_pi_rewinds_the_turn_that_it_leaves(tmp_path):
    def entry(id, parent, role):
        return {"type": "message", "id": id, "parentId": parent, "message": {"role": role, "content": f"{role} {id}"}}

    entries = [entry("a", None, "user"), entry("b", "a", "assistant"), entry("c", "b", "user"), entry("d", "b", "user")]
    capture = captured("pi", lay_out(tmp_path, {"one.jsonl": [{"type": "session", "id": "one"}, *entries]}))

    assert capture.session.texts("prompt") == ["user a", "user d"]
