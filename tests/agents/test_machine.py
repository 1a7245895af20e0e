"""Every agent at once, in its usual place, through the real program."""

import json
import subprocess

import pytest

from peer import agents
from tests.agents.formats import FORMATS, story
from tests.agents.stores import lay_out
from tests.e2e.clients.client import TOOLS

ELSEWHERE = {"aider": "~/src/shop", "cursor": "~/.config/Cursor/User"}
NOTE = "Invoices are rounded half to even"
TOLD = {  # a payload as each agent sends it, and where the model's text is in the reply
    "antigravity": ({"conversationId": "s", "workspacePaths": ["{cwd}"]}, ("injectSteps", 0, "ephemeralMessage")),
    "copilot userPromptSubmitted": ({"sessionId": "s", "cwd": "{cwd}", "prompt": "hello"}, ("additionalContext",)),
    "cursor": (
        {"hook_event_name": "sessionStart", "conversation_id": "s", "workspace_roots": ["{cwd}"]},
        ("additional_context",),
    ),
    "vscode": (
        {"hookEventName": "SessionStart", "sessionId": "s", "cwd": "{cwd}"},
        ("hookSpecificOutput", "additionalContext"),
    ),
}
AMP = """
import plugin from "./peer.mjs"
const handlers = {}
const said = Array.from({ length: 45 }, (_, n) => ({ role: "user", content: [{ type: "text", text: `turn ${n}` }] }))
plugin({ on: (name, handler) => (handlers[name] = handler) })
const event = { thread: { id: "T-1" }, message: "hello" }
console.log(JSON.stringify(await handlers["agent.start"](event)))
const messages = async ({ offset, limit }) => said.slice(offset, offset + limit)
await handlers["agent.end"](event, { thread: { messages } })
"""


def test_all_agents_are_found_searched_and_reported(laptop):
    (laptop.home / ".aider").mkdir()
    for form in {form.agent: form for form in sorted(FORMATS, key=lambda form: form.name, reverse=True)}.values():
        store = ELSEWHERE.get(form.agent) or agents.load(form.agent).stores[0]
        turns = story(tag=f" with {form.agent}")
        lay_out(laptop.home / store.removeprefix("~/"), form.files(turns))
    (log,) = laptop.home.glob(".copilot/*/*/events.jsonl")
    log.write_text(log.read_text() + '{"type": "hologram.shown"}\n')
    lay_out(laptop.home, {".local/share/goose/sessions/sessions.db": "CREATE TABLE conversations (id)"})

    laptop.run("index")

    stores = {one["agent"]: one for one in laptop.json("sources")["stores"]}
    found = laptop.json("search", "café total", "--limit", "50")["hits"]
    assert [name for name, one in stores.items() if one["sessions"] != 1] == ["goose"]
    assert sorted(hit["agent"] for hit in found) == sorted(set(agents.names()) - {"goose"})
    assert {name: one["skipped"] for name, one in stores.items() if one["skipped"]} == {
        "copilot": {"unknown record hologram.shown": 1}
    }
    assert "no such table" in stores["goose"]["problems"][0]["problem"]


def test_hooks_answer_each_agent_in_its_own_form(machines):
    laptop = machines("laptop", PEER_HOOK_SECONDS="60")
    (project := laptop.home / "shop").mkdir()
    laptop.run("remember", NOTE, cwd=project)
    for hook, (payload, keys) in TOLD.items():
        reply = json.loads(
            laptop.run("hook", *hook.split(), input=json.dumps(payload).replace("{cwd}", str(project))).stdout
        )
        for key in keys:
            reply = reply[key]
        assert NOTE in reply, hook
    borrowed = json.dumps(TOLD["vscode"][0] | {"sessionId": "t", "cwd": str(project)})
    assert not laptop.run("hook", "copilot", "userPromptSubmitted", input=borrowed).stdout

    if not (TOOLS / "node").exists():
        pytest.skip("node is not installed for tests: run .ci/install-clients")
    laptop.run("install", "amp", "--no-service")  # its plugin, in a host that stands in for Amp
    lay_out(project, {"host.mjs": AMP, "peer.mjs": (laptop.home / ".config/amp/plugins/peer.ts").read_text()})
    assert NOTE in subprocess.check_output([TOOLS / "node", "host.mjs"], cwd=project, env=laptop.environment, text=True)
    laptop.run("index")
    assert len(laptop.json("show", "T-1")["events"]) == 45
