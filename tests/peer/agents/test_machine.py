"""Every agent at once, in its usual place, through the real program."""

import json
import os
import subprocess

import pytest

from peer import agents
from tests.e2e.clients.client import TOOLS
from tests.peer.agents.formats import CWD, FORMATS, story
from tests.peer.agents.stores import lay_out
from tests.support.machines import eventually

FILES = {form.name: form.files for form in FORMATS}
ELSEWHERE = {"aider": "~/src/shop", "cursor": "~/.config/Cursor/User"}
SPOOL = ".local/share/amp/peer-threads"
NOTE = "Invoices are rounded half to even"
HOOK_CALLS = {  # a payload as each agent sends it, and where the model's text is in the reply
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
const workspaceRoot = process.argv[2] ? { toString: () => process.argv[2] } : null
plugin({ on: (name, handler) => (handlers[name] = handler), system: { workspaceRoot } })
const event = { thread: { id: "T-1" }, message: "hello" }
console.log(JSON.stringify(await handlers["agent.start"](event)))
const messages = async ({ offset, limit }) => said.slice(offset, offset + limit)
await handlers["agent.end"](event, { thread: { messages } })
said.push({ role: "user", content: "one more" })
await handlers["agent.end"](event, { thread: { messages } })
"""


def test_all_agents_are_found_searched_and_reported(laptop):
    (laptop.home / ".aider").mkdir()
    first_formats = {form.agent: form for form in sorted(FORMATS, key=lambda form: form.name, reverse=True)}
    for form in first_formats.values():
        store = ELSEWHERE.get(form.agent) or agents.load(form.agent).stores[0]
        turns = story(tag=f" with {form.agent}")
        lay_out(laptop.home / store.removeprefix("~/"), form.files(turns))
    (log,) = laptop.home.glob(".copilot/*/*/events.jsonl")
    log.write_text(log.read_text() + '{"type": "hologram.shown"}\n')
    lay_out(laptop.home, {".local/share/goose/sessions/sessions.db": "CREATE TABLE conversations (id)"})

    laptop.run("index")

    stores = {report["agent"]: report for report in laptop.json("sources")["stores"]}
    hits = laptop.json("search", "café total", "--limit", "50")["hits"]
    assert [name for name, report in stores.items() if report["sessions"] != 1] == ["goose"]
    assert sorted(hit["agent"] for hit in hits) == sorted(set(agents.names()) - {"goose"})
    assert {name: report["skipped"] for name, report in stores.items() if report["skipped"]} == {
        "copilot": {"unknown record hologram.shown": 1}
    }
    assert "no such table" in stores["goose"]["problems"][0]["problem"]


def test_hooks_answer_each_agent_in_its_own_form(machines):
    laptop = machines("laptop", PEER_HOOK_SECONDS="60")
    project = laptop.home / "shop"
    project.mkdir()
    laptop.run("remember", NOTE, cwd=project)
    for hook, (payload, keys) in HOOK_CALLS.items():
        reply = json.loads(
            laptop.run("hook", *hook.split(), input=json.dumps(payload).replace("{cwd}", str(project))).stdout
        )
        for key in keys:
            reply = reply[key]
        assert NOTE in reply, hook
    from_vscode = json.dumps(HOOK_CALLS["vscode"][0] | {"sessionId": "t", "cwd": str(project)})
    assert not laptop.run("hook", "copilot", "userPromptSubmitted", input=from_vscode).stdout


def run_amp_plugin(machine, workspace):
    """Run Amp's plugin in its own folder, as Amp does, in a host that stands in for Amp. Return what it injects."""
    if not (TOOLS / "node").exists():
        pytest.skip("node is not installed for tests: run .ci/install-clients")
    machine.run("install", "amp", "--no-service")
    plugins = machine.home / ".config/amp/plugins"
    lay_out(plugins, {"host.mjs": AMP, "peer.mjs": (plugins / "peer.ts").read_text()})
    command = [TOOLS / "node", "host.mjs", workspace.as_uri() if workspace else ""]
    injected = subprocess.check_output(command, cwd=plugins, env=machine.environment, text=True)
    machine.run("index")
    return injected


def test_amps_plugin_recalls_for_the_workspace_and_files_the_thread_under_it(machines):
    laptop = machines("laptop", PEER_HOOK_SECONDS="60")
    (project := laptop.home / "my shop").mkdir()
    laptop.run("remember", NOTE, cwd=project)

    assert NOTE in run_amp_plugin(laptop, project)
    assert len(laptop.json("show", "T-1")["events"]) == 46
    assert laptop.json("show", "T-1")["project"] == "my shop"
    assert not list((laptop.home / SPOOL).iterdir())


def test_an_exclusion_holds_for_amps_workspace(laptop):
    (project := laptop.home / "diary").mkdir()
    laptop.run("config", "set", "capture.exclude", project)
    run_amp_plugin(laptop, project)
    assert laptop.json("sessions")["sessions"] == []


def test_an_amp_thread_without_a_workspace_is_in_no_project(laptop):
    run_amp_plugin(laptop, None)
    assert laptop.json("show", "T-1")["project"] is None


def test_doctor_names_an_older_plugin_and_install_replaces_it(laptop):
    laptop.run("install", "amp", "--no-service")
    plugin = laptop.home / ".config/amp/plugins/peer.ts"
    current = plugin.read_text()
    plugin.write_text(current.replace("folder()", "process.cwd()"))

    report = laptop.run("doctor", check=False).stdout
    laptop.run("install", "--no-service")

    assert "it is out of date" in report
    assert "peer install amp" in report
    assert plugin.read_text() == current


def test_copies_of_amp_threads_are_deleted_once_dealt_with_and_its_own_files_stay(laptop):
    project = laptop.home / "shop"
    project.mkdir()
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
    assert list(spool.iterdir()) == []
    assert prompts() == 2
    assert store["files"] == 1
    assert store["sessions"] == 2
    assert store["excluded"] == 1
    assert sum(store["skipped"].values()) == 1
    assert laptop.json("resume", "T-1", "--dry-run")["command"] == ["amp", "threads", "continue", "T-1"]

    for turns in range(3, 12):  # newer copies come while others are being read
        copy(f"T-1@{turns}", turns)
    eventually(lambda: not list(spool.iterdir()), 40)
    laptop.run("index")
    assert prompts() == 11
