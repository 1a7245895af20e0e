"""Formats that grow by lines."""

import json
from datetime import datetime

from tests.agents.formats.story import CWD, PATH, SESSION, START, tells, text


@tells("aider", lacks=("exit", "place"))
def aider(turns):
    written = f"\n# aider chat started at {datetime.fromtimestamp(START / 1000)}\n\n> Model: gpt with diff edits  \n"
    for t in turns:
        printed = "".join(f"> {line}  \n" for line in t.output.split("\n"))
        block = f"cart.py\n```\n<<<<<<< SEARCH\n{t.old}\n=======\n{t.new}\n>>>>>>> REPLACE\n```"
        written += f"\n#### {t.prompt}  \n\n#### /run {t.command}  \n{printed}\n{t.reply}\n\n{block}\n\n"
        written += "> Tokens: 100 sent, 20 received.  \n> Applied edit to cart.py  \n"
    return {".aider.chat.history.md": written}


@tells("antigravity", lacks=("usage",))
def antigravity(turns):
    def steps(t):
        run = {"name": "run_command", "args": {"CommandLine": t.command}}
        edit = {"name": "replace_file_content", "args": t.edit("TargetFile", "TargetContent", "ReplacementContent")}
        asked = f"<USER_REQUEST>\n{t.prompt}\n</USER_REQUEST>\n<ADDITIONAL_METADATA>\nnoon\n</ADDITIONAL_METADATA>"
        failed = f"Created At: {t.iso}\nCompleted At: {t.iso}\n\nThe command failed with exit code: 1\nOutput:\n"
        yield {"source": "USER_EXPLICIT", "type": "USER_INPUT", "content": asked}
        yield {"type": "PLANNER_RESPONSE", "tool_calls": [run, edit]}
        yield {"type": "RUN_COMMAND", "content": failed + t.output}
        yield {"type": "CODE_ACTION", "content": "Changed."}
        yield {"type": "PLANNER_RESPONSE", "content": t.reply}

    records = [{"source": "MODEL", "status": "DONE", "created_at": t.iso, **step} for t in turns for step in steps(t)]
    return {
        f"brain/{SESSION}/.system_generated/logs/transcript_full.jsonl": records,
        "history.jsonl": [{"workspace": CWD, "conversationId": SESSION}],
    }


@tells("claude")
def claude(turns):
    def messages(t):
        failed = {"type": "tool_result", "tool_use_id": t.id("Bash"), "content": f"Exit code 1\n{t.output}"}
        usage = {"input_tokens": 100, "output_tokens": 20}
        yield "user", {"content": t.prompt}
        yield "assistant", {"content": [t.use("Bash", {"command": t.command})]}
        yield "user", {"content": [failed | {"is_error": True}]}
        yield "assistant", {"content": [t.use("Edit", t.edit())]}
        yield "user", {"content": [{"type": "tool_result", "tool_use_id": t.id("Edit"), "content": "Changed."}]}
        yield "assistant", {"id": t.id("msg"), "content": text(t.reply), "usage": usage}

    records = [
        {"type": role, "sessionId": SESSION, "cwd": CWD, "uuid": t.id(n), "timestamp": t.iso, "message": message}
        for t in turns
        for n, (role, message) in enumerate(messages(t))
    ]
    return {f"projects/shop/{SESSION}.jsonl": records}


@tells("codex")
def codex(turns):
    def items(t):
        ran = {"command": ["bash", "-lc", t.command], "exit_code": 1, "aggregated_output": t.output, "status": "failed"}
        change = {"type": "update", "unified_diff": f"@@ -1 +1 @@\n-{t.old}\n+{t.new}\n"}
        yield "UserMessage", {"content": text(t.prompt)}
        yield "CommandExecution", ran
        yield "FileChange", {"changes": {PATH: change}, "status": "completed"}
        yield "AgentMessage", {"content": [{"type": "Text", "text": t.reply}]}

    records = [{"type": "session_meta", "payload": {"id": SESSION, "cwd": CWD}}]
    for t in turns:
        payloads = [{"type": "item_completed", "item": {"type": k, "id": t.id(k), **item}} for k, item in items(t)]
        total = {"input_tokens": 100 * (t.number + 1), "output_tokens": 20 * (t.number + 1)}
        used = {"last_token_usage": {"input_tokens": 100, "output_tokens": 20}, "total_token_usage": total}
        payloads.append({"type": "token_count", "info": used})
        records += [{"timestamp": t.iso, "type": "event_msg", "payload": payload} for payload in payloads]
    return {f"sessions/2026/05/28/rollout-2026-05-28T20-26-40-{SESSION}.jsonl": records}


def copilot_events(turns):
    def events(t):
        ended = {"content": f"{t.output}\n<exited with exit code 1>"}
        yield "user.message", {"content": t.prompt, "transformedContent": f"<reminder/>{t.prompt}"}
        for name, arguments, result in ("bash", {"command": t.command}, ended), ("edit", t.edit("path"), {}):
            call = {"toolCallId": t.id(name), "arguments": arguments}
            yield "assistant.message", {"content": "", "toolRequests": [call | {"name": name}]}
            yield "tool.execution_start", call | {"toolName": name}
            yield "tool.execution_complete", {"toolCallId": t.id(name), "success": True, "result": result}
        yield "session.usage_record", {"usage": {"inputTokens": 100, "outputTokens": 20}}
        yield "assistant.message", {"content": t.reply}

    start = {"type": "session.start", "data": {"sessionId": SESSION, "context": {"cwd": CWD}}}
    return [start, *({"type": kind, "timestamp": t.iso, "data": data} for t in turns for kind, data in events(t))]


@tells("copilot")
def copilot(turns):
    return {f"session-state/{SESSION}/events.jsonl": copilot_events(turns)}


@tells("vscode copy")
def vscode_copy(turns):
    return {f"workspaceStorage/w/GitHub.copilot-chat/transcripts/{SESSION}.jsonl": copilot_events(turns)}


@tells("cursor transcript", lacks=("exit", "output", "usage"))
def cursor_transcript(turns):
    def messages(t):
        time = f"<timestamp>Thursday, May 28, 2026, 11:{26 + t.number % 30} PM (UTC+3)</timestamp>"
        yield "user", text(f"{time}\n<user_query>\n{t.prompt}\n</user_query>")
        yield "assistant", [*text("[REDACTED]"), {"type": "tool_use", "name": "Shell", "input": {"command": t.command}}]
        yield "assistant", [{"type": "tool_use", "name": "StrReplace", "input": t.edit("path")}]
        yield "assistant", text(t.reply)

    records = [{"role": role, "message": {"content": content}} for t in turns for role, content in messages(t)]
    return {f"projects/home-dev-shop/agent-transcripts/{SESSION}/{SESSION}.jsonl": records}


@tells("dsh")
def dsh(turns):
    def events(t):
        ran = ("bash", {"command": t.command}, f"{t.output}\n[exit code: 1]")
        yield "user/message", {"id": t.id("u"), "source": {"kind": "user"}, "content": text(t.prompt)}
        for name, arguments, printed in ran, ("edit", t.edit(), "Changed."):
            yield "tool/call", {"callId": t.id(name), "name": name, "arguments": json.dumps(arguments)}
            yield (
                "tool/result",
                {"message": {"source": {"kind": "tool", "callId": t.id(name)}, "content": text(printed)}},
            )
        usage = {"inputTokens": 100, "outputTokens": 20}
        yield "assistant/message", {"message": {"id": t.id("a"), "content": text(t.reply)}, "usage": usage}

    records = [{"type": kind, "time": t.ms, "data": data} for t in turns for kind, data in events(t)]
    return {f"sessions/shop/{SESSION}/session.jsonl": [{"type": "session", "id": SESSION, "cwd": CWD}, *records]}


def shell_report(t):
    return {"output": f"Output: {t.output}\nExit Code: 1\nProcess Group PGID: 7"}


def gemini_messages(turns):
    for t in turns:
        result = [{"functionResponse": {"response": shell_report(t)}}]
        run = {"id": t.id("run"), "name": "run_shell_command", "args": {"command": t.command}, "result": result}
        calls = [run, {"id": t.id("edit"), "name": "replace", "args": t.edit()}]
        yield {"id": t.id("u"), "type": "user", "timestamp": t.iso, "content": [{"text": t.prompt}]}
        yield {"id": t.id("c"), "type": "gemini", "content": "", "toolCalls": calls}
        yield {"id": t.id("a"), "type": "gemini", "content": t.reply, "tokens": {"input": 100, "output": 20}}


@tells("gemini")
def gemini(turns):
    records = [{"sessionId": SESSION}, *gemini_messages(turns)]
    return {"tmp/shop/chats/session-1.jsonl": records, "tmp/shop/.project_root": CWD}


@tells("grok")
def grok(turns):
    def updates(t):
        printed = {"content": [{"type": "content", "content": text(t.output)[0]}], "rawOutput": {"exit_code": 1}}
        yield "user_message_chunk", {"content": text(t.prompt)[0], "_meta": {"promptIndex": t.number}}
        yield "tool_call", {"toolCallId": t.id("run"), "kind": "execute", "rawInput": {"command": t.command}}
        yield "tool_call_update", {"toolCallId": t.id("run"), "status": "completed", **printed}
        yield "tool_call", {"toolCallId": t.id("edit"), "kind": "edit", "rawInput": t.edit(), "status": "completed"}
        yield "agent_message_chunk", {"content": text(t.reply[:3])[0]}
        yield "agent_message_chunk", {"content": text(t.reply[3:])[0]}
        yield "turn_completed", {"usage": {"inputTokens": 100, "outputTokens": 20}}

    records = [
        {"timestamp": t.ms // 1000, "method": "session/update", "params": {"update": {"sessionUpdate": kind, **update}}}
        for t in turns
        for kind, update in updates(t)
    ]
    folder = f"sessions/shop/{SESSION}"
    return {f"{folder}/updates.jsonl": records, f"{folder}/summary.json": {"info": {"id": SESSION, "cwd": CWD}}}


@tells("kimi")
def kimi(turns):
    def events(t):
        failed = {"output": f"{t.output}\nCommand failed with exit code: 1.", "isError": True}
        for name, arguments, result in ("Bash", {"command": t.command}, failed), ("Edit", t.edit("path"), {}):
            yield {"type": "tool.call", "toolCallId": t.id(name), "name": name, "args": arguments}
            yield {"type": "tool.result", "toolCallId": t.id(name), "result": result}
        yield {"type": "content.part", "uuid": t.id("a"), "part": text(t.reply)[0]}
        yield {"type": "step.end", "uuid": t.id("s"), "usage": {"inputOther": 100, "output": 20}}

    records = []
    for t in turns:
        asked = {"role": "user", "content": text(t.prompt)}
        records.append({"type": "context.append_message", "time": t.ms, "message": asked})
        records += [{"type": "context.append_loop_event", "time": t.ms, "event": event} for event in events(t)]
    folder = f"sessions/shop/{SESSION}"
    return {f"{folder}/agents/main/wire.jsonl": records, f"{folder}/state.json": {"cwd": CWD}}


def pi_entries(turns):
    def messages(t):
        failed = {"content": text(f"{t.output}\n\nCommand exited with code 1"), "isError": True}
        edit = t.edit("path", "oldText", "newText")
        yield "user", {"content": text(t.prompt)}
        for name, arguments, result in ("bash", {"command": t.command}, failed), ("edit", edit, {"content": []}):
            yield (
                "assistant",
                {"content": [{"type": "toolCall", "id": t.id(name), "name": name, "arguments": arguments}]},
            )
            yield "toolResult", {"toolCallId": t.id(name), "toolName": name, **result}
        yield "assistant", {"content": text(t.reply), "usage": {"input": 100, "output": 20}}

    entries = [
        {"type": "message", "id": f"{t.number}-{n}{t.tag}", "timestamp": t.iso, "message": {"role": role, **message}}
        for t in turns
        for n, (role, message) in enumerate(messages(t))
    ]
    return [{"type": "session", "version": 3, "id": SESSION, "cwd": CWD}, *entries]


tells("pi", "omp")(lambda turns: {f"shop/{SESSION}.jsonl": pi_entries(turns)})
tells("prime-agent")(lambda turns: {f"sessions/{SESSION}.jsonl": pi_entries(turns)})
tells("openclaw files")(lambda turns: {f"agents/main/sessions/{SESSION}.jsonl": pi_entries(turns)})


@tells("qwen")
def qwen(turns):
    def parts(t):
        ran = ("run_shell_command", {"command": t.command}, shell_report(t))
        yield "user", {"text": t.prompt}, None
        for name, arguments, response in ran, ("edit", t.edit(), {"output": "Changed."}):
            yield "assistant", {"functionCall": {"id": t.id(name), "name": name, "args": arguments}}, None
            yield "tool_result", {"functionResponse": {"id": t.id(name), "response": response}}, None
        yield "assistant", {"text": t.reply}, {"promptTokenCount": 100, "candidatesTokenCount": 20}

    common = {"sessionId": SESSION, "cwd": CWD}
    records = [
        {"type": kind, "uuid": t.id(n), "timestamp": t.iso, "message": {"parts": [part]}, "usageMetadata": used}
        | common
        for t in turns
        for n, (kind, part, used) in enumerate(parts(t))
    ]
    return {f"projects/shop/chats/{SESSION}.jsonl": records}
