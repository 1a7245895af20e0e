"""Formats that are written anew at each change, or must be replayed."""

import json
from dataclasses import replace

from tests.agents.formats.lines import gemini_messages
from tests.agents.formats.story import CWD, PATH, SESSION, START, tells, text


def totals(turns, *names):
    return dict(zip(names, (100 * len(turns), 20 * len(turns)), strict=True))


@tells("amp")
def amp(turns):
    def messages(t):
        runs = {"Bash": {"output": t.output, "exitCode": 1}, "edit_file": {"diff": "changed"}}
        results = [
            {"type": "tool_result", "toolUseID": t.id(name), "run": {"status": "done", "result": result}}
            for name, result in runs.items()
        ]
        calls = [t.use("Bash", {"cmd": t.command}), t.use("edit_file", t.edit("path", "old_str", "new_str"))]
        yield {"role": "user", "content": text(t.prompt), "meta": {"sentAt": t.ms}}
        yield {"role": "assistant", "content": calls}
        yield {"role": "user", "content": results}
        yield {"role": "assistant", "content": text(t.reply), "usage": {"inputTokens": 100, "outputTokens": 20}}

    env = {"initial": {"trees": [{"uri": f"file://{CWD}"}]}}
    thread = {"id": f"T-{SESSION}", "env": env, "messages": [one for t in turns for one in messages(t)]}
    return {f"threads/T-{SESSION}.json": thread}


def result(t, name, content):
    return {"type": "tool_result", "tool_use_id": t.id(name), "content": content}


@tells("copilot first", lacks=("usage", "place"))
def copilot_first(turns):
    def timeline(t):
        edit = {"command": "str_replace", **t.edit("path", "old_str", "new_str")}
        ran = ("bash", {"command": t.command}, f"{t.output}\n<exited with exit code 1>")
        yield {"type": "info", "text": "Connected"}
        yield {"type": "user", "id": t.id("u"), "text": t.prompt, "expandedText": f"{t.prompt} and a whole file"}
        for name, arguments, log in ran, ("str_replace_editor", edit, "Changed."):
            call = {"callId": t.id(name), "name": name, "arguments": arguments}
            yield {"type": "tool_call_completed", **call, "result": {"type": "success", "log": log}}
        yield {"type": "copilot", "id": t.id("a"), "text": t.reply}

    shown = [one | {"timestamp": t.iso} for t in turns for one in timeline(t)]
    return {f"history-session-state/session_{SESSION}_1.json": {"sessionId": SESSION, "timeline": shown}}


@tells("cline")
def cline(turns):
    def messages(t):
        failed = {"query": t.command, "result": t.output, "error": "Command exited with code 1", "success": False}
        edit = t.use("editor", t.edit("path", "old_text", "new_text"))
        yield {"role": "user", "content": text(f'<user_input mode="act">{t.prompt}</user_input>')}
        yield {"role": "assistant", "content": [t.use("run_commands", {"commands": [t.command]}), edit]}
        yield {
            "role": "user",
            "content": [result(t, "run_commands", [failed]), result(t, "editor", '{"success":true}')],
        }
        yield {"role": "assistant", "content": text(t.reply), "metrics": {"inputTokens": 100, "outputTokens": 20}}

    listed = [{"id": t.id(n), "ts": t.ms, **one} for t in turns for n, one in enumerate(messages(t))]
    return {
        "sessions/1_a/1_a.messages.json": {"agent": "lead", "sessionId": "1_a", "messages": listed},
        "sessions/1_a/1_a.json": {"session_id": "1_a", "cwd": CWD},
    }


@tells("cline extension", lacks=("exit",))
def cline_extension(turns):
    def messages(t):
        added = text("<environment_details>\n# Open tabs\n</environment_details>")
        asked = f"<feedback>\n{t.prompt}\n</feedback>" if t.number else f"<task>\n{t.prompt}\n</task>"
        heading = text("[attempt_completion] Result:") if t.number else []
        diff = f"------- SEARCH\n{t.old}\n=======\n{t.new}\n+++++++ REPLACE\n"
        ran = text(f"[execute_command for '{t.command}'] Result:") + text(f"Command executed.\nOutput:\n{t.output}")
        yield "user", heading + text(asked) + added
        yield (
            "assistant",
            f"<thinking>Hm.</thinking>\n<execute_command>\n<command>{t.command}</command>\n</execute_command>",
        )
        yield "user", ran + added
        yield "assistant", f"<replace_in_file>\n<path>cart.py</path>\n<diff>\n{diff}</diff>\n</replace_in_file>"
        yield "user", text("[replace_in_file for 'cart.py'] Result:\nThe content was saved.") + added
        yield "assistant", f"<attempt_completion>\n<result>\n{t.reply}\n</result>\n</attempt_completion>"

    task = {"id": str(START), "cwdOnTaskInitialization": CWD, **totals(turns, "tokensIn", "tokensOut")}
    listed = [{"role": role, "content": content} for t in turns for role, content in messages(t)]
    return {f"tasks/{START}/api_conversation_history.json": listed, "state/taskHistory.json": [task]}


@tells("roo")
def roo(turns):
    def messages(t):
        asked = f"<user_message>\n{t.prompt}\n</user_message>"
        answer = {
            "type": "tool_result",
            "tool_use_id": replace(t, number=t.number - 1).id("attempt_completion"),
            "content": text(asked),
        }
        diff = f"<<<<<<< SEARCH\n:start_line:2\n-------\n{t.old}\n=======\n{t.new}\n>>>>>>> REPLACE"
        ran = f"Command executed in terminal within working directory '{CWD}'. Command execution was not successful."
        yield "user", [answer] if t.number else text(asked)
        yield "assistant", [t.use("execute_command", {"command": t.command})]
        yield "user", [result(t, "execute_command", f"{ran}\nExit code: 1\nOutput:\n{t.output}")]
        yield "assistant", [t.use("apply_diff", {"path": "cart.py", "diff": diff})]
        yield "user", [result(t, "apply_diff", '{"operation":"modified"}')]
        yield "assistant", [t.use("attempt_completion", {"result": t.reply})]

    listed = [{"role": role, "content": content, "ts": t.ms} for t in turns for role, content in messages(t)]
    task = {"id": SESSION, "workspace": CWD, **totals(turns, "tokensIn", "tokensOut")}
    return {f"tasks/{SESSION}/api_conversation_history.json": listed, f"tasks/{SESSION}/history_item.json": task}


@tells("continue")
def continue_(turns):
    def items(t):
        output = [{"content": t.output, "status": "Command failed with exit code 1"}]
        calls = {"run_terminal_command": {"command": t.command}, "single_find_and_replace": t.edit("filepath")}
        yield {"message": {"role": "user", "content": text(t.prompt)}, "contextItems": [{"content": "attached"}]}
        for name, arguments in calls.items():
            state = {"toolCallId": t.id(name), "status": "done", "output": output if "command" in arguments else []}
            yield {
                "message": {"role": "assistant", "toolCalls": [t.function(name, arguments)]},
                "toolCallStates": [state],
            }
            yield {"message": {"role": "tool", "toolCallId": t.id(name), "content": "said again"}}
        yield {"message": {"role": "assistant", "content": t.reply}}

    session = {"sessionId": SESSION, "workspaceDirectory": f"file://{CWD}"}
    session |= {"history": [one for t in turns for one in items(t)]}
    session |= {"usage": totals(turns, "promptTokens", "completionTokens")}
    listed = [{"sessionId": SESSION, "dateCreated": str(START)}]
    return {f"sessions/{SESSION}.json": session, "sessions/sessions.json": listed}


@tells("gemini document")
def gemini_document(turns):
    session = {"sessionId": SESSION, "messages": list(gemini_messages(turns))}
    return {"tmp/shop/chats/session-1.json": session, "tmp/shop/.project_root": CWD}


def hermes_messages(turns):
    for t in turns:
        calls = [t.function("terminal", {"command": t.command}), t.function("patch", t.edit("path"))]
        ran = json.dumps({"output": t.output, "exit_code": 1})
        yield {"role": "user", "content": t.prompt, "timestamp": t.ms / 1000}
        yield {"role": "assistant", "tool_calls": calls}
        yield {"role": "tool", "tool_call_id": t.id("terminal"), "content": ran}
        yield {"role": "tool", "tool_call_id": t.id("patch"), "content": '{"success": true}'}
        yield {"role": "assistant", "content": t.reply}


@tells("hermes document", lacks=("usage",))
def hermes_document(turns):
    session = {"session_id": SESSION, "platform": "cli", "cwd": CWD, "messages": list(hermes_messages(turns))}
    return {f"sessions/session_{SESSION}.json": session}


def vscode_request(t):
    calls = {"run_in_terminal": {"command": t.command}, "replace_string_in_file": t.edit("filePath")}
    terminal = {"commandLine": {"original": t.command}, "terminalCommandState": {"exitCode": 1}}
    made = [{"id": t.id(name), "name": name, "arguments": json.dumps(fields)} for name, fields in calls.items()]
    printed = {t.id("run_in_terminal"): {"content": [{"value": t.output}]}}
    metadata = {"toolCallRounds": [{"toolCalls": made}], "toolCallResults": printed}
    response = [
        {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolSpecificData": terminal},
        {"kind": "toolInvocationSerialized", "toolId": "copilot_replaceString"},
        {"value": "\n```\n"},
        {"kind": "textEditGroup", "uri": {"path": PATH}, "edits": [[{"text": t.new}]]},
        {"value": "\n```\n"},
        {"value": t.reply},
    ]
    asked = {"requestId": t.id("request"), "timestamp": t.ms, "message": {"text": t.prompt}}
    return asked | {"response": response, "result": {"metadata": metadata | {"promptTokens": 100, "outputTokens": 20}}}


WORKSPACE = {"workspaceStorage/w/workspace.json": {"folder": f"vscode-remote://ssh-remote%2Bbox{CWD}"}}


@tells("vscode")
def vscode(turns):
    patches = [{"kind": 0, "v": {"sessionId": SESSION, "requests": [], "inputState": {"inputText": "unsent"}}}]
    for t in turns:
        request = vscode_request(t)
        response, result = request.pop("response"), request.pop("result")
        patches += [
            {"kind": 2, "k": ["requests"], "v": [request | {"response": [{"value": "Working"}]}]},
            {"kind": 2, "k": ["requests", t.number, "response"], "v": response, "i": 0},
            {"kind": 1, "k": ["requests", t.number, "result"], "v": result},
            {"kind": 3, "k": ["inputState"]},
        ]
    return {f"workspaceStorage/w/chatSessions/{SESSION}.jsonl": patches, **WORKSPACE}


@tells("vscode document")
def vscode_document(turns):
    session = {"sessionId": SESSION, "requests": [vscode_request(t) for t in turns]}
    return {f"workspaceStorage/w/chatSessions/{SESSION}.json": session, **WORKSPACE}
