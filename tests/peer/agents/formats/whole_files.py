"""Formats that are rewritten at each change, or must be replayed from the start."""

import json
from dataclasses import replace

from tests.peer.agents.formats.lines import gemini_messages
from tests.peer.agents.formats.story import CWD, PATH, SESSION, START, register_format, text


def totals(turns, *names):
    return dict(zip(names, (100 * len(turns), 20 * len(turns)), strict=True))


@register_format("amp")
def amp(turns):
    def messages(turn):
        runs = {"Bash": {"output": turn.output, "exitCode": 1}, "edit_file": {"diff": "changed"}}
        results = [
            {"type": "tool_result", "toolUseID": turn.id(name), "run": {"status": "done", "result": result}}
            for name, result in runs.items()
        ]
        calls = [
            turn.use("Bash", {"cmd": turn.command}),
            turn.use("edit_file", turn.edit("path", "old_str", "new_str")),
        ]
        yield {"role": "user", "content": text(turn.prompt), "meta": {"sentAt": turn.ms}}
        yield {"role": "assistant", "content": calls}
        yield {"role": "user", "content": results}
        yield {"role": "assistant", "content": text(turn.reply), "usage": {"inputTokens": 100, "outputTokens": 20}}

    env = {"initial": {"trees": [{"uri": f"file://{CWD}"}]}}
    thread = {"id": f"T-{SESSION}", "env": env, "messages": [message for turn in turns for message in messages(turn)]}
    return {f"threads/T-{SESSION}.json": thread}


def result(turn, name, content):
    return {"type": "tool_result", "tool_use_id": turn.id(name), "content": content}


@register_format("copilot first", lacks=("usage", "place"))
def copilot_first(turns):
    def timeline(turn):
        edit = {"command": "str_replace", **turn.edit("path", "old_str", "new_str")}
        ran = ("bash", {"command": turn.command}, f"{turn.output}\n<exited with exit code 1>")
        yield {"type": "info", "text": "Connected"}
        yield {
            "type": "user",
            "id": turn.id("u"),
            "text": turn.prompt,
            "expandedText": f"{turn.prompt} and a whole file",
        }
        for name, arguments, log in ran, ("str_replace_editor", edit, "Changed."):
            call = {"callId": turn.id(name), "name": name, "arguments": arguments}
            yield {"type": "tool_call_completed", **call, "result": {"type": "success", "log": log}}
        yield {"type": "copilot", "id": turn.id("a"), "text": turn.reply}

    items = [item | {"timestamp": turn.iso} for turn in turns for item in timeline(turn)]
    return {f"history-session-state/session_{SESSION}_1.json": {"sessionId": SESSION, "timeline": items}}


@register_format("cline")
def cline(turns):
    def messages(turn):
        failed = {"query": turn.command, "result": turn.output, "error": "Command exited with code 1", "success": False}
        edit = turn.use("editor", turn.edit("path", "old_text", "new_text"))
        yield {"role": "user", "content": text(f'<user_input mode="act">{turn.prompt}</user_input>')}
        yield {"role": "assistant", "content": [turn.use("run_commands", {"commands": [turn.command]}), edit]}
        yield {
            "role": "user",
            "content": [result(turn, "run_commands", [failed]), result(turn, "editor", '{"success":true}')],
        }
        yield {"role": "assistant", "content": text(turn.reply), "metrics": {"inputTokens": 100, "outputTokens": 20}}

    listed = [
        {"id": turn.id(number), "ts": turn.ms, **message}
        for turn in turns
        for number, message in enumerate(messages(turn))
    ]
    return {
        "sessions/1_a/1_a.messages.json": {"agent": "lead", "sessionId": "1_a", "messages": listed},
        "sessions/1_a/1_a.json": {"session_id": "1_a", "cwd": CWD},
    }


@register_format("cline extension", lacks=("exit",))
def cline_extension(turns):
    def messages(turn):
        added = text("<environment_details>\n# Open tabs\n</environment_details>")
        asked = f"<feedback>\n{turn.prompt}\n</feedback>" if turn.number else f"<task>\n{turn.prompt}\n</task>"
        heading = text("[attempt_completion] Result:") if turn.number else []
        diff = f"------- SEARCH\n{turn.old}\n=======\n{turn.new}\n+++++++ REPLACE\n"
        ran = text(f"[execute_command for '{turn.command}'] Result:") + text(
            f"Command executed.\nOutput:\n{turn.output}"
        )
        yield "user", heading + text(asked) + added
        yield (
            "assistant",
            f"<thinking>Hm.</thinking>\n<execute_command>\n<command>{turn.command}</command>\n</execute_command>",
        )
        yield "user", ran + added
        yield "assistant", f"<replace_in_file>\n<path>cart.py</path>\n<diff>\n{diff}</diff>\n</replace_in_file>"
        yield "user", text("[replace_in_file for 'cart.py'] Result:\nThe content was saved.") + added
        yield "assistant", f"<attempt_completion>\n<result>\n{turn.reply}\n</result>\n</attempt_completion>"

    task = {"id": str(START), "cwdOnTaskInitialization": CWD, **totals(turns, "tokensIn", "tokensOut")}
    listed = [{"role": role, "content": content} for turn in turns for role, content in messages(turn)]
    return {f"tasks/{START}/api_conversation_history.json": listed, "state/taskHistory.json": [task]}


@register_format("roo")
def roo(turns):
    def messages(turn):
        asked = f"<user_message>\n{turn.prompt}\n</user_message>"
        answer = {
            "type": "tool_result",
            "tool_use_id": replace(turn, number=turn.number - 1).id("attempt_completion"),
            "content": text(asked),
        }
        diff = f"<<<<<<< SEARCH\n:start_line:2\n-------\n{turn.old}\n=======\n{turn.new}\n>>>>>>> REPLACE"
        ran = f"Command executed in terminal within working directory '{CWD}'. Command execution was not successful."
        yield "user", [answer] if turn.number else text(asked)
        yield "assistant", [turn.use("execute_command", {"command": turn.command})]
        yield "user", [result(turn, "execute_command", f"{ran}\nExit code: 1\nOutput:\n{turn.output}")]
        yield "assistant", [turn.use("apply_diff", {"path": "cart.py", "diff": diff})]
        yield "user", [result(turn, "apply_diff", '{"operation":"modified"}')]
        yield "assistant", [turn.use("attempt_completion", {"result": turn.reply})]

    listed = [{"role": role, "content": content, "ts": turn.ms} for turn in turns for role, content in messages(turn)]
    task = {"id": SESSION, "workspace": CWD, **totals(turns, "tokensIn", "tokensOut")}
    return {f"tasks/{SESSION}/api_conversation_history.json": listed, f"tasks/{SESSION}/history_item.json": task}


@register_format("continue")
def continue_(turns):
    def items(turn):
        output = [{"content": turn.output, "status": "Command failed with exit code 1"}]
        calls = {"run_terminal_command": {"command": turn.command}, "single_find_and_replace": turn.edit("filepath")}
        yield {"message": {"role": "user", "content": text(turn.prompt)}, "contextItems": [{"content": "attached"}]}
        for name, arguments in calls.items():
            state = {"toolCallId": turn.id(name), "status": "done", "output": output if "command" in arguments else []}
            yield {
                "message": {"role": "assistant", "toolCalls": [turn.function(name, arguments)]},
                "toolCallStates": [state],
            }
            yield {"message": {"role": "tool", "toolCallId": turn.id(name), "content": "said again"}}
        yield {"message": {"role": "assistant", "content": turn.reply}}

    session = {"sessionId": SESSION, "workspaceDirectory": f"file://{CWD}"}
    session |= {"history": [item for turn in turns for item in items(turn)]}
    session |= {"usage": totals(turns, "promptTokens", "completionTokens")}
    listed = [{"sessionId": SESSION, "dateCreated": str(START)}]
    return {f"sessions/{SESSION}.json": session, "sessions/sessions.json": listed}


@register_format("gemini document")
def gemini_document(turns):
    session = {"sessionId": SESSION, "messages": list(gemini_messages(turns))}
    return {"tmp/shop/chats/session-1.json": session, "tmp/shop/.project_root": CWD}


def hermes_messages(turns):
    for turn in turns:
        calls = [turn.function("terminal", {"command": turn.command}), turn.function("patch", turn.edit("path"))]
        ran = json.dumps({"output": turn.output, "exit_code": 1})
        yield {"role": "user", "content": turn.prompt, "timestamp": turn.ms / 1000}
        yield {"role": "assistant", "tool_calls": calls}
        yield {"role": "tool", "tool_call_id": turn.id("terminal"), "content": ran}
        yield {"role": "tool", "tool_call_id": turn.id("patch"), "content": '{"success": true}'}
        yield {"role": "assistant", "content": turn.reply}


@register_format("hermes document", lacks=("usage",))
def hermes_document(turns):
    session = {"session_id": SESSION, "platform": "cli", "cwd": CWD, "messages": list(hermes_messages(turns))}
    return {f"sessions/session_{SESSION}.json": session}


def vscode_request(turn):
    calls = {"run_in_terminal": {"command": turn.command}, "replace_string_in_file": turn.edit("filePath")}
    terminal = {"commandLine": {"original": turn.command}, "terminalCommandState": {"exitCode": 1}}
    made = [{"id": turn.id(name), "name": name, "arguments": json.dumps(fields)} for name, fields in calls.items()]
    printed = {turn.id("run_in_terminal"): {"content": [{"value": turn.output}]}}
    metadata = {"toolCallRounds": [{"toolCalls": made}], "toolCallResults": printed}
    response = [
        {"kind": "toolInvocationSerialized", "toolId": "run_in_terminal", "toolSpecificData": terminal},
        {"kind": "toolInvocationSerialized", "toolId": "copilot_replaceString"},
        {"value": "\n```\n"},
        {"kind": "textEditGroup", "uri": {"path": PATH}, "edits": [[{"text": turn.new}]]},
        {"value": "\n```\n"},
        {"value": turn.reply},
    ]
    asked = {"requestId": turn.id("request"), "timestamp": turn.ms, "message": {"text": turn.prompt}}
    return asked | {"response": response, "result": {"metadata": metadata | {"promptTokens": 100, "outputTokens": 20}}}


WORKSPACE = {"workspaceStorage/w/workspace.json": {"folder": f"vscode-remote://ssh-remote%2Bbox{CWD}"}}


@register_format("vscode")
def vscode(turns):
    patches = [{"kind": 0, "v": {"sessionId": SESSION, "requests": [], "inputState": {"inputText": "unsent"}}}]
    for turn in turns:
        request = vscode_request(turn)
        response, result = request.pop("response"), request.pop("result")
        patches += [
            {"kind": 2, "k": ["requests"], "v": [request | {"response": [{"value": "Working"}]}]},
            {"kind": 2, "k": ["requests", turn.number, "response"], "v": response, "i": 0},
            {"kind": 1, "k": ["requests", turn.number, "result"], "v": result},
            {"kind": 3, "k": ["inputState"]},
        ]
    return {f"workspaceStorage/w/chatSessions/{SESSION}.jsonl": patches, **WORKSPACE}


@register_format("vscode document")
def vscode_document(turns):
    session = {"sessionId": SESSION, "requests": [vscode_request(turn) for turn in turns]}
    return {f"workspaceStorage/w/chatSessions/{SESSION}.json": session, **WORKSPACE}
