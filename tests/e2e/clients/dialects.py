"""A scripted reply as the events of each model API: Anthropic Messages, OpenAI Responses and chat, and Gemini."""

import json
import secrets

from tests.e2e.clients.script import offered_tools


def new_id(prefix):
    return prefix + secrets.token_hex(12)


def messages(request, reply):
    if reply.call:
        block = {"type": "tool_use", "id": new_id("toolu_"), "name": reply.call.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.call.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    message = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": request["model"], "content": []}
    usage = {"input_tokens": reply.tokens, "output_tokens": 1}
    stop = {"stop_reason": "tool_use" if reply.call else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "stop_reason": None, "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 20}},
        {"type": "message_stop"},
    ]


def responses(request, reply):
    response = {"id": new_id("resp_")}
    usage = {"input_tokens": reply.tokens, "output_tokens": 20, "total_tokens": reply.tokens + 20}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": response_item(request, reply)},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def response_item(request, reply):
    call = reply.call
    if not call:
        content = [{"type": "output_text", "text": reply.text}]
        return {
            "type": "message",
            "id": new_id("msg_"),
            "role": "assistant",
            "phase": "final_answer",
            "content": content,
        }
    item = {"call_id": new_id("call_")}
    if call.name == "tool_search":
        return item | {"type": "tool_search_call", "execution": "client", "arguments": {"query": "peer recall"}}
    item["name"] = call.name
    if (namespace := offered_tools(request).get(call.name)) not in (None, "functions"):
        item["namespace"] = namespace
    if isinstance(call.arguments, str):
        return item | {"type": "custom_tool_call", "id": new_id("ctc_"), "input": call.arguments}
    return item | {"type": "function_call", "id": new_id("fc_"), "arguments": json.dumps(call.arguments)}


def chat(request, reply):
    chunk = {"id": new_id("chatcmpl-"), "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
    message = {"role": "assistant", "content": reply.text}
    if reply.call:
        function = {"name": reply.call.name, "arguments": json.dumps(reply.call.arguments)}
        message["tool_calls"] = [{"index": 0, "id": new_id("call_"), "type": "function", "function": function}]
    end = {"index": 0, "finish_reason": "tool_calls" if reply.call else "stop"}
    usage = {"prompt_tokens": reply.tokens, "completion_tokens": 20, "total_tokens": reply.tokens + 20}
    if not request.get("stream"):
        return [chunk | {"object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}]
    return [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [{**end, "delta": {}}], "usage": usage},
    ]


def gemini(request, reply):
    call = reply.call
    part = {"functionCall": {"name": call.name, "args": call.arguments}} if call else {"text": reply.text}
    usage = {"promptTokenCount": reply.tokens, "candidatesTokenCount": 20, "totalTokenCount": reply.tokens + 20}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


DIALECTS = {
    "/messages": messages,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}
