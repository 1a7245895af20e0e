"""Shapes that people's real files have, and that the agents' documentation does not show."""

import json
from hashlib import md5

from tests.peer.agents.formats import CWD, FORMATS, story
from tests.peer.agents.formats.story import SESSION
from tests.peer.agents.stores import lay_out
from tests.support.capture import Captured, captured

FILES = {form.name: form.files for form in FORMATS}
STEPS = f"brain/{SESSION}/.system_generated/logs/transcript.jsonl"


def commands(session):
    """Return the text, exit code and output of each command."""
    outputs = {event.answers: event.text.strip() for event in session.of("output")}
    return [(event.text, event.exit, outputs.get(event.id)) for event in session.of("command")]


def planned(name, **arguments):
    call = {"name": name, "args": {key: json.dumps(value) for key, value in arguments.items()}}
    return {"source": "MODEL", "type": "PLANNER_RESPONSE", "tool_calls": [call]}


def test_antigravity_gives_a_background_command_the_result_that_comes_later(tmp_path):
    def started(command, task):
        message = f"Created At: noon\nTool is running as a background task with task id: s/{task}\nTask Description: x"
        return planned("run_command", CommandLine=command), {
            "source": "MODEL",
            "type": "RUN_COMMAND",
            "content": message,
        }

    def finished(task, result):
        message = f'<SYSTEM_MESSAGE>\ncontent=Task id "s/{task}" finished with result:\n\n\t{result}\n</SYSTEM_MESSAGE>'
        return {"source": "SYSTEM", "type": "SYSTEM_MESSAGE", "content": message}

    steps = [*started("make", "task-1"), *started("pytest", "task-2"), *started("serve", "task-3")]
    steps += [finished("task-2", "The command failed with exit code: 2\n\tOutput:\n\t1 failed")]
    steps += [finished("task-1", "The command completed successfully.\n\tOutput:\n\tbuilt"), finished("timer", "")]
    path = lay_out(tmp_path, {STEPS: steps}) / STEPS
    capture = Captured("antigravity", tmp_path).read_in_pieces(path, range(0, path.stat().st_size, 200))

    assert commands(capture.session) == [("make", 0, "built"), ("pytest", 2, "1 failed"), ("serve", None, None)]
    assert not capture.skipped


def test_antigravity_on_windows_with_an_argument_cut_short(tmp_path):
    write = planned("write_to_file", TargetFile="C:/Work/shop/src/cart.py")
    write["tool_calls"][0]["args"]["CodeContent"] = '"a = \\"b\\"\\nc\\\n<truncated 9 bytes>'
    steps = [planned("run_command", CommandLine="dir", Cwd="c:\\work\\shop"), write]
    session = captured("antigravity", lay_out(tmp_path, {STEPS: steps})).session

    assert session.place.root == "c:\\work\\shop"
    assert [(event.path, event.text) for event in session.of("edit")] == [
        ("src/cart.py", 'a = "b"\nc\n<truncated 9 bytes>')
    ]


def test_crush_results_without_a_name_keep_their_status(tmp_path):
    files = FILES["crush"](story(1))
    result = files["crush.db"]["messages"][2]["parts"][0]["data"]
    result |= {"name": "", "content": f"{result['content']}\n\n<cwd>{CWD}</cwd>"}

    assert commands(captured("crush", lay_out(tmp_path, files)).session) == [("pytest -k total0", 1, "FAILED total0")]


def test_cursor_keeps_edits_as_whole_files_and_leaves_out_a_status_of_zero(tmp_path):
    def edited(before, after):
        result = {"beforeContentId": f"composer.content.{before}", "afterContentId": f"composer.content.{after}"}
        return {"name": "edit_file_v2", "params": {"relativeWorkspacePath": "cart.py"}, "result": result}

    ran = {"name": "run_terminal_command_v2", "params": {"command": "make"}, "additionalData": {"status": "success"}}
    calls = [edited(0, 1), edited(1, 2), ran | {"result": {"output": "built", "notInterrupted": True}}]
    values = {f"composer.content.{number}": text for number, text in enumerate(["", "a\nb\nc\n", "a\nB\nc\n"])}
    values[f"composerData:{SESSION}"] = {"conversation": [{"type": 2, "toolFormerData": call} for call in calls]}
    rows = [{"key": key, "value": value} for key, value in values.items()]
    session = captured("cursor", lay_out(tmp_path, {"globalStorage/state.vscdb": {"cursorDiskKV": rows}})).session

    assert [(event.text, event.old) for event in session.of("edit")] == [("a\nb\nc\n", None), ("B\n", "b\n")]
    assert commands(session) == [("make", 0, "built")]


def test_older_copilot_logs_name_the_folder_only_to_the_model_and_date_each_prompt(tmp_path):
    events = [
        {"type": "user.message", "data": {"content": "Fix it\n\n<current_datetime>noon</current_datetime>"}},
        {"type": "system.message", "data": {"content": f"Be brief.\n* Current working directory: {CWD}\n* More"}},
    ]
    files = {f"session-state/{SESSION}.jsonl": events, **FILES["copilot first"](story())}  # which it was converted from
    session = captured("copilot", lay_out(tmp_path, files)).session

    assert session.story == [("prompt", "Fix it")]
    assert session.place.root == CWD


def test_zed_without_a_total_counts_its_requests(tmp_path):
    requests = {"a": {"input_tokens": 5, "output_tokens": 2}, "b": {"input_tokens": 7}}
    message = {"User": {"content": [{"Text": "Fix it"}]}}
    thread = {"messages": [message], "cumulative_token_usage": {}, "request_token_usage": requests}
    row = {"id": SESSION, "summary": "Cart", "updated_at": story()[0].iso, "data_type": "json", "data": thread}
    (usage,) = captured("zed", lay_out(tmp_path, {"threads/threads.db": {"threads": [row]}})).session.of("usage")

    assert usage.tokens.input == 12
    assert usage.tokens.output == 2


def test_the_diff_of_an_edit_in_cursor_is_preferred_to_its_partial_text(tmp_path):
    files = FILES["cursor"](story(1))
    call = files["globalStorage/state.vscdb"]["cursorDiskKV"][4]["value"]["toolFormerData"]
    call |= {"params": {"relativeWorkspacePath": "cart.py", "contents": "// ..."}, "rawArgs": {"code_edit": "// ..."}}
    (edit,) = captured("cursor", lay_out(tmp_path, files)).session.of("edit")

    assert edit.text == "b = 0"
    assert edit.old == "a = 0"


def test_the_first_stores_of_cursors_cli(tmp_path):
    patch = f"*** Begin Patch\n*** Update File: {CWD}/a.py\n@@\n-1\n+2\n*** End Patch"
    calls = {
        "Shell": {"command": "make"},
        "ApplyPatch": {"file_path": f"{CWD}/a.py", "patch_content": patch},
        "MultiStrReplace": {"file_path": f"{CWD}/b.py", "edits": [{"old_string": "3", "new_string": "4"}]},
    }
    blocks = [{"type": "tool-call", "toolCallId": name, "toolName": name, "args": args} for name, args in calls.items()]
    blocks.append({"type": "tool-result", "toolCallId": "Shell", "result": "Finished with exit code 2.\n\nstdout: no"})
    blobs = {"root": b"\x0a\x20" + bytes(32), bytes(32).hex(): {"role": "assistant", "content": blocks}}
    meta = {"key": "0", "value": json.dumps({"latestRootBlobId": "root"}).encode().hex()}
    tables = {"meta": [meta], "blobs": [{"id": blob_id, "data": data} for blob_id, data in blobs.items()]}
    store = f"chats/{md5(CWD.encode(), usedforsecurity=False).hexdigest()}/{SESSION}/store.db"
    session = captured("cursor", lay_out(tmp_path, {store: tables})).session

    assert session.place.root == CWD
    assert commands(session) == [("make", 2, "stdout: no")]
    assert [(event.path, event.old, event.text) for event in session.of("edit")] == [
        ("a.py", "1", "2"),
        ("b.py", "3", "4"),
    ]


def test_a_cancelled_turn_in_vs_code_still_has_its_reads(tmp_path):
    shown = {"value": "Reading", "uris": {"file:///a.py#1-1": {"path": "/a.py", "fragment": "1-1"}}}
    item = {"kind": "toolInvocationSerialized", "toolId": "copilot_readFile", "invocationMessage": shown}
    files = {"workspaceStorage/w/chatSessions/s.json": {"requests": [{"message": "Look", "response": [item]}]}}

    assert captured("vscode", lay_out(tmp_path, files)).session.story == [("prompt", "Look"), ("read", "/a.py")]


def test_what_a_person_tells_roo_code_on_approving_or_refusing_is_a_prompt(tmp_path):
    def turn(command, status, feedback, printed=""):
        message = json.dumps({"status": status, "feedback": feedback}, separators=(",", ":")) + printed
        use = {"type": "tool_use", "id": command, "name": "execute_command", "input": {"command": command}}
        yield {"role": "assistant", "content": [use]}
        yield {"role": "user", "content": [{"type": "tool_result", "tool_use_id": command, "content": message}]}

    ran = "\n\nCommand executed in terminal within working directory '/w'. Exit code: 0\nOutput:\nbuilt"
    messages = [*turn("npm i", "denied", 'Use "pnpm"'), *turn("make", "approved", "Only once", ran)]
    session = captured("roo", lay_out(tmp_path, {"tasks/1/api_conversation_history.json": messages})).session

    assert session.texts("prompt") == ['Use "pnpm"', "Only once"]
    assert commands(session) == [("npm i", None, None), ("make", 0, "built")]
    assert [event.failed for event in session.of("command")] == [True, False]
