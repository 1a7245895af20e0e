"""Formats that grow by lines."""

import json
from datetime import datetime

from tests.peer.agents.formats.story import CWD, PATH, SESSION, START, register_format, text


@register_format("aider", lacks=("exit", "place"))
def aider(turns):
    written = f"\n# aider chat started at {datetime.fromtimestamp(START / 1000)}\n\n> Model: gpt with diff edits  \n"
    for turn in turns:
        printed = "".join(f"> {line}  \n" for line in turn.output.split("\n"))
        block = f"cart.py\n```\n<<<<<<< SEARCH\n{turn.old}\n=======\n{turn.new}\n>>>>>>> REPLACE\n```"
        written += f"\n#### {turn.prompt}  \n\n#### /run {turn.command}  \n{printed}\n{turn.reply}\n\n{block}\n\n"
        written += "> Tokens: 100 sent, 20 received.  \n> Applied edit to cart.py  \n"
    return {".aider.chat.history.md": written}


@register_format("antigravity", lacks=("usage",))
def antigravity(turns):
    def steps(turn):
        run = {"name": "run_command", "args": {"CommandLine": turn.command}}
        edit = {"name": "replace_file_content", "args": turn.edit("TargetFile", "TargetContent", "ReplacementContent")}
        asked = f"<USER_REQUEST>\n{turn.prompt}\n</USER_REQUEST>\n<ADDITIONAL_METADATA>\nnoon\n</ADDITIONAL_METADATA>"
        failed = f"Created At: {turn.iso}\nCompleted At: {turn.iso}\n\nThe command failed with exit code: 1\nOutput:\n"
        yield {"source": "USER_EXPLICIT", "type": "USER_INPUT", "content": asked}
        yield {"type": "PLANNER_RESPONSE", "tool_calls": [run, edit]}
        yield {"type": "RUN_COMMAND", "content": failed + turn.output}
        yield {"type": "CODE_ACTION", "content": "Changed."}
        yield {"type": "PLANNER_RESPONSE", "content": turn.reply}

    records = [
        {"source": "MODEL", "status": "DONE", "created_at": turn.iso, **step} for turn in turns for step in steps(turn)
    ]
    return {
        f"brain/{SESSION}/.system_generated/logs/transcript_full.jsonl": records,
        "history.jsonl": [{"workspace": CWD, "conversationId": SESSION}],
    }


@register_format("claude")
def claude(turns):
    def messages(turn):
        failed = {"type": "tool_result", "tool_use_id": turn.id("Bash"), "content": f"Exit code 1\n{turn.output}"}
        usage = {"input_tokens": 100, "output_tokens": 20}
        yield "user", {"content": turn.prompt}
        yield "assistant", {"content": [turn.use("Bash", {"command": turn.command})]}
        yield "user", {"content": [failed | {"is_error": True}]}
        yield "assistant", {"content": [turn.use("Edit", turn.edit())]}
        yield "user", {"content": [{"type": "tool_result", "tool_use_id": turn.id("Edit"), "content": "Changed."}]}
        yield "assistant", {"id": turn.id("msg"), "content": text(turn.reply), "usage": usage}

    records = [
        {
            "type": role,
            "sessionId": SESSION,
            "cwd": CWD,
            "uuid": turn.id(number),
            "timestamp": turn.iso,
            "message": message,
        }
        for turn in turns
        for number, (role, message) in enumerate(messages(turn))
    ]
    return {f"projects/shop/{SESSION}.jsonl": records}


@register_format("codex")
def codex(turns):
    def items(turn):
        ran = {
            "command": ["bash", "-lc", turn.command],
            "exit_code": 1,
            "aggregated_output": turn.output,
            "status": "failed",
        }
        change = {"type": "update", "unified_diff": f"@@ -1 +1 @@\n-{turn.old}\n+{turn.new}\n"}
        yield "UserMessage", {"content": text(turn.prompt)}
        yield "CommandExecution", ran
        yield "FileChange", {"changes": {PATH: change}, "status": "completed"}
        yield "AgentMessage", {"content": [{"type": "Text", "text": turn.reply}]}

    records = [{"type": "session_meta", "payload": {"id": SESSION, "cwd": CWD}}]
    for turn in turns:
        payloads = [
            {"type": "item_completed", "item": {"type": kind, "id": turn.id(kind), **item}}
            for kind, item in items(turn)
        ]
        total = {"input_tokens": 100 * (turn.number + 1), "output_tokens": 20 * (turn.number + 1)}
        usage = {"last_token_usage": {"input_tokens": 100, "output_tokens": 20}, "total_token_usage": total}
        payloads.append({"type": "token_count", "info": usage})
        records += [{"timestamp": turn.iso, "type": "event_msg", "payload": payload} for payload in payloads]
    return {f"sessions/2026/05/28/rollout-2026-05-28T20-26-40-{SESSION}.jsonl": records}


def copilot_events(turns):
    def events(turn):
        ended = {"content": f"{turn.output}\n<exited with exit code 1>"}
        yield "user.message", {"content": turn.prompt, "transformedContent": f"<reminder/>{turn.prompt}"}
        for name, arguments, result in ("bash", {"command": turn.command}, ended), ("edit", turn.edit("path"), {}):
            call = {"toolCallId": turn.id(name), "arguments": arguments}
            yield "assistant.message", {"content": "", "toolRequests": [call | {"name": name}]}
            yield "tool.execution_start", call | {"toolName": name}
            yield "tool.execution_complete", {"toolCallId": turn.id(name), "success": True, "result": result}
        yield "session.usage_record", {"usage": {"inputTokens": 100, "outputTokens": 20}}
        yield "assistant.message", {"content": turn.reply}

    start = {"type": "session.start", "data": {"sessionId": SESSION, "context": {"cwd": CWD}}}
    return [
        start,
        *({"type": kind, "timestamp": turn.iso, "data": data} for turn in turns for kind, data in events(turn)),
    ]


@register_format("copilot")
def copilot(turns):
    return {f"session-state/{SESSION}/events.jsonl": copilot_events(turns)}


@register_format("vscode copy")
def vscode_copy(turns):
    return {f"workspaceStorage/w/GitHub.copilot-chat/transcripts/{SESSION}.jsonl": copilot_events(turns)}


@register_format("cursor transcript", lacks=("exit", "output", "usage"))
def cursor_transcript(turns):
    def messages(turn):
        time = f"<timestamp>Thursday, May 28, 2026, 11:{26 + turn.number % 30} PM (UTC+3)</timestamp>"
        yield "user", text(f"{time}\n<user_query>\n{turn.prompt}\n</user_query>")
        yield (
            "assistant",
            [*text("[REDACTED]"), {"type": "tool_use", "name": "Shell", "input": {"command": turn.command}}],
        )
        yield "assistant", [{"type": "tool_use", "name": "StrReplace", "input": turn.edit("path")}]
        yield "assistant", text(turn.reply)

    records = [{"role": role, "message": {"content": content}} for turn in turns for role, content in messages(turn)]
    return {f"projects/home-dev-shop/agent-transcripts/{SESSION}/{SESSION}.jsonl": records}


@register_format("dsh")
def dsh(turns):
    def events(turn):
        ran = ("bash", {"command": turn.command}, f"{turn.output}\n[exit code: 1]")
        yield "user/message", {"id": turn.id("u"), "source": {"kind": "user"}, "content": text(turn.prompt)}
        for name, arguments, printed in ran, ("edit", turn.edit(), "Changed."):
            yield "tool/call", {"callId": turn.id(name), "name": name, "arguments": json.dumps(arguments)}
            yield (
                "tool/result",
                {"message": {"source": {"kind": "tool", "callId": turn.id(name)}, "content": text(printed)}},
            )
        usage = {"inputTokens": 100, "outputTokens": 20}
        yield "assistant/message", {"message": {"id": turn.id("a"), "content": text(turn.reply)}, "usage": usage}

    records = [{"type": kind, "time": turn.ms, "data": data} for turn in turns for kind, data in events(turn)]
    return {f"sessions/shop/{SESSION}/session.jsonl": [{"type": "session", "id": SESSION, "cwd": CWD}, *records]}


def shell_report(turn):
    return {"output": f"Output: {turn.output}\nExit Code: 1\nProcess Group PGID: 7"}


def gemini_messages(turns):
    for turn in turns:
        result = [{"functionResponse": {"response": shell_report(turn)}}]
        run = {"id": turn.id("run"), "name": "run_shell_command", "args": {"command": turn.command}, "result": result}
        calls = [run, {"id": turn.id("edit"), "name": "replace", "args": turn.edit()}]
        yield {"id": turn.id("u"), "type": "user", "timestamp": turn.iso, "content": [{"text": turn.prompt}]}
        yield {"id": turn.id("c"), "type": "gemini", "content": "", "toolCalls": calls}
        yield {"id": turn.id("a"), "type": "gemini", "content": turn.reply, "tokens": {"input": 100, "output": 20}}


@register_format("gemini")
def gemini(turns):
    records = [{"sessionId": SESSION}, *gemini_messages(turns)]
    return {"tmp/shop/chats/session-1.jsonl": records, "tmp/shop/.project_root": CWD}


@register_format("grok")
def grok(turns):
    def updates(turn):
        printed = {"content": [{"type": "content", "content": text(turn.output)[0]}], "rawOutput": {"exit_code": 1}}
        yield "user_message_chunk", {"content": text(turn.prompt)[0], "_meta": {"promptIndex": turn.number}}
        yield "tool_call", {"toolCallId": turn.id("run"), "kind": "execute", "rawInput": {"command": turn.command}}
        yield "tool_call_update", {"toolCallId": turn.id("run"), "status": "completed", **printed}
        yield (
            "tool_call",
            {"toolCallId": turn.id("edit"), "kind": "edit", "rawInput": turn.edit(), "status": "completed"},
        )
        yield "agent_message_chunk", {"content": text(turn.reply[:3])[0]}
        yield "agent_message_chunk", {"content": text(turn.reply[3:])[0]}
        yield "turn_completed", {"usage": {"inputTokens": 100, "outputTokens": 20}}

    records = [
        {
            "timestamp": turn.ms // 1000,
            "method": "session/update",
            "params": {"update": {"sessionUpdate": kind, **update}},
        }
        for turn in turns
        for kind, update in updates(turn)
    ]
    folder = f"sessions/shop/{SESSION}"
    return {f"{folder}/updates.jsonl": records, f"{folder}/summary.json": {"info": {"id": SESSION, "cwd": CWD}}}


@register_format("kimi")
def kimi(turns):
    def events(turn):
        failed = {"output": f"{turn.output}\nCommand failed with exit code: 1.", "isError": True}
        for name, arguments, result in ("Bash", {"command": turn.command}, failed), ("Edit", turn.edit("path"), {}):
            yield {"type": "tool.call", "toolCallId": turn.id(name), "name": name, "args": arguments}
            yield {"type": "tool.result", "toolCallId": turn.id(name), "result": result}
        yield {"type": "content.part", "uuid": turn.id("a"), "part": text(turn.reply)[0]}
        yield {"type": "step.end", "uuid": turn.id("s"), "usage": {"inputOther": 100, "output": 20}}

    records = []
    for turn in turns:
        asked = {"role": "user", "content": text(turn.prompt)}
        records.append({"type": "context.append_message", "time": turn.ms, "message": asked})
        records += [{"type": "context.append_loop_event", "time": turn.ms, "event": event} for event in events(turn)]
    folder = f"sessions/shop/{SESSION}"
    return {f"{folder}/agents/main/wire.jsonl": records, f"{folder}/state.json": {"cwd": CWD}}


def pi_entries(turns):
    def messages(turn):
        failed = {"content": text(f"{turn.output}\n\nCommand exited with code 1"), "isError": True}
        edit = turn.edit("path", "oldText", "newText")
        yield "user", {"content": text(turn.prompt)}
        for name, arguments, result in ("bash", {"command": turn.command}, failed), ("edit", edit, {"content": []}):
            yield (
                "assistant",
                {"content": [{"type": "toolCall", "id": turn.id(name), "name": name, "arguments": arguments}]},
            )
            yield "toolResult", {"toolCallId": turn.id(name), "toolName": name, **result}
        yield "assistant", {"content": text(turn.reply), "usage": {"input": 100, "output": 20}}

    entries = [
        {
            "type": "message",
            "id": f"{turn.number}-{number}{turn.tag}",
            "timestamp": turn.iso,
            "message": {"role": role, **message},
        }
        for turn in turns
        for number, (role, message) in enumerate(messages(turn))
    ]
    return [{"type": "session", "version": 3, "id": SESSION, "cwd": CWD}, *entries]


register_format("pi", "omp")(lambda turns: {f"shop/{SESSION}.jsonl": pi_entries(turns)})
register_format("prime-agent")(lambda turns: {f"sessions/{SESSION}.jsonl": pi_entries(turns)})
register_format("openclaw files")(lambda turns: {f"agents/main/sessions/{SESSION}.jsonl": pi_entries(turns)})


@register_format("qwen")
def qwen(turns):
    def parts(turn):
        ran = ("run_shell_command", {"command": turn.command}, shell_report(turn))
        yield "user", {"text": turn.prompt}, None
        for name, arguments, response in ran, ("edit", turn.edit(), {"output": "Changed."}):
            yield "assistant", {"functionCall": {"id": turn.id(name), "name": name, "args": arguments}}, None
            yield "tool_result", {"functionResponse": {"id": turn.id(name), "response": response}}, None
        yield "assistant", {"text": turn.reply}, {"promptTokenCount": 100, "candidatesTokenCount": 20}

    common = {"sessionId": SESSION, "cwd": CWD}
    records = [
        {
            "type": kind,
            "uuid": turn.id(number),
            "timestamp": turn.iso,
            "message": {"parts": [part]},
            "usageMetadata": usage,
        }
        | common
        for turn in turns
        for number, (kind, part, usage) in enumerate(parts(turn))
    ]
    return {f"projects/shop/chats/{SESSION}.jsonl": records}
