"""Every agent at once, in its usual place, through the real program."""

import json
import os
import subprocess

import pytest

from peer import agents
from tests.agents.formats import CWD, FORMATS, story
from tests.agents.stores import lay_out
from tests.e2e.clients.client import TOOLS
from tests.support.machines import eventually

FILES = {form.name: form.files for form in FORMATS}
ELSEWHERE = {"aider": "~/src/shop", "cursor": "~/.config/Cursor/User"}
SPOOL = ".local/share/amp/peer-threads"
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
said.push({ role: "user", content: "one more" })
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
    assert len(laptop.json("show", "T-1")["events"]) == 46
    assert not list((laptop.home / SPOOL).iterdir())


def test_copies_of_amp_threads_are_deleted_once_dealt_with_and_its_own_files_stay(laptop):
    (project := laptop.home / "shop").mkdir()
    spool = laptop.home / SPOOL

    def copy(name, turns, cwd=project, age=0):
        (thread,) = FILES["amp"](story(turns, name[:3])).values()
        text = json.dumps(thread | {"id": name[:3]}).replace(CWD, str(cwd))
        path = lay_out(laptop.home, {"copy": text}) / "copy"
        os.utime(path, (path.stat().st_mtime - age,) * 2)
        path.rename(spool / f"{name}.json")

    def prompts():
        return sum(event["kind"] == "prompt" for event in laptop.json("show", "T-1")["events"])

    lay_out(laptop.home / ".local/share/amp", FILES["amp"](story()) | {"peer-threads/T-3@a.json": {"messages": 1}})
    lay_out(laptop.data, {"settings.toml": '[capture]\nexclude = ["/work/private"]\n'})
    copy("T-1@a", 1, age=20)
    copy("T-1@b", 2, age=10)
    copy("T-2@a", 1, cwd="/work/private")
    laptop.run("index")

    (store,) = laptop.json("sources")["stores"]
    assert (list(spool.iterdir()), prompts()) == ([], 2)
    assert (store["files"], store["sessions"], store["excluded"], sum(store["skipped"].values())) == (1, 2, 1, 1)
    assert laptop.json("resume", "T-1", "--dry-run")["command"] == ["amp", "threads", "continue", "T-1"]

    for turns in range(3, 12):  # newer copies come while others are being read
        copy(f"T-1@{turns}", turns)
    eventually(lambda: not list(spool.iterdir()), 40)
    laptop.run("index")
    assert prompts() == 11
