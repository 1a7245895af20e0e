"""After `peer install`, what Peer remembers is in the requests that real clients send to their model."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from peer.agents.wiring.codex_trust import own_hooks
from tests.e2e.clients import CLIENTS, Edit, Read, Recall, Say, Shell, make_project, open_client
from tests.support.machines import eventually
from tests.support.mcp import Agent
from tests.support.transcripts import write_session

ERROR = "RuntimeError: pool exhausted after waiting for a connection"
FILES = {"pool.ini": "default_pool_size = 5\n", "check.sh": f"echo '{ERROR}'; exit 1\n"}
LESSON = "The courier manifest is rejected unless its parcel weights are in grams."
FIX = "The payment webhook timeout came from pgbouncer. Raising default_pool_size to 40 fixed it."
RULE = "The size in pool.ini is capped at 60, because the database allows no more."
LONG_HOOK_DEADLINE = {"PEER_HOOK_SECONDS": "2.5"}  # within the agents' own limits
AWAIT_MCP = {"codex": ("-c", "mcp_servers.peer.required=true")}


def seed(machine, project):
    """Give a machine two earlier sessions and a note, with something for each hook to recall."""
    solved = [
        ("user", "Make the nightly check pass"),
        ("run", "sh check.sh", ERROR, 1),
        ("edit", f"{project}/pool.ini", "default_pool_size = 2", "default_pool_size = 5"),
        ("run", "sh check.sh", "all good", 0),
        ("assistant", f"The nightly check is green. {RULE}"),
    ]
    before_the_other = datetime.now(UTC) - timedelta(hours=2)  # a new session is told of the latest only
    write_session(machine.home, "codex", solved, session="earlier", cwd=str(project), start=before_the_other)
    lacking = [("run", "frobnicate", "bash: frobnicate: command not found", 127)]
    steps = [("user", "Book the pickup"), *lacking, ("assistant", "It is booked."), ("user", "Why so slow?")]
    steps += [("assistant", LESSON), ("user", "Bump the version"), ("edit", f"{project}/VERSION", "1", "2")]
    steps += [("assistant", "The number in the version file is now 2. We still need to tag the release itself.")]
    write_session(machine.home, "claude", steps, session="other", cwd=str(project))
    machine.run("config", "set", "hooks.edit_reasons", "true")
    machine.run("remember", "Invoices are rounded half to even", cwd=project)
    machine.run("index")


def preload_mcp(machine):
    """Have the MCP server loaded. On a busy machine, clients begin a turn without one that is slow to start."""
    Agent(machine).request("tools/list")


def trust(home, name, project):
    """Mark a project as trusted, as the client's own dialog would."""
    if name == "codex":
        with (home / ".codex/config.toml").open("a") as config:
            config.write(f'\n[projects."{project}"]\ntrust_level = "trusted"\n')
    elif name == "pi":
        (home / ".pi/agent/trust.json").write_text(json.dumps({str(project.parent): True}))


@pytest.mark.parametrize("name", CLIENTS)
def test_memory_reaches_the_model_by_itself_and_is_not_captured_again(machines, name):
    laptop = machines("laptop", **LONG_HOOK_DEADLINE)
    project = make_project(laptop.home / "shop", FILES)
    pool = project / "pool.ini"
    seed(laptop, project)
    with open_client(name, laptop.environment, project) as client:
        laptop.run("install", name, "--no-service")
        preload_mcp(laptop)
        laptop.run("remember", "Staging needs the zeppelin tunnel", cwd=laptop.home)
        laptop.run("broadcast", "The schema is frozen until noon", cwd=project)
        laptop.run("intentions", "add", "tell accounting", "--when", "courier", cwd=project)
        steps = Shell("frobnicate || true"), Shell("sh check.sh"), Read(pool)
        steps += Edit(pool, "default_pool_size = 5", "default_pool_size = 9"), Recall("zeppelin"), Say("All is tidy.")
        turn = client.ask("Why was the courier manifest rejected?", *steps, flags=AWAIT_MCP.get(name, ()))

    assert turn.times_sent("Invoices are rounded half to even") == 1
    assert "Book the pickup" in turn.sent
    once = "schema is frozen", "tell accounting", "weights are in grams", "`frobnicate` was not found on this machine"
    once += "This error was met before", "When pool.ini was changed before"
    assert [text for text in once if turn.times_sent(text) != 1] == []
    assert "Staging needs the zeppelin tunnel" in turn.sent  # over MCP, since it belongs to another project
    assert not any("zeppelin" in injection["text"] for injection in laptop.json("audit")["injections"])
    laptop.run("index")
    assert [hit["session"] for hit in laptop.hits('"All is tidy"')] == [turn.session]
    assert [laptop.json("search", f'"{words}"')["total"] for words in ("half to even", "is capped at 60")] == [1, 1]
    assert laptop.json("search", '"zeppelin tunnel"')["total"] == 1


@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
def test_in_one_wired_project_the_task_comes_back_once_after_compaction_and_recall_is_a_command(machines, name):
    laptop = machines("laptop", **LONG_HOOK_DEADLINE)
    project = make_project(laptop.home / "shop", FILES)
    laptop.run("remember", "Staging needs the zeppelin tunnel")
    with open_client(name, laptop.environment, project) as client:
        installed = laptop.run("install", name, "--project", project, "--no-service").stdout
        assert ("trust that folder" in installed) == (name != "claude")
        trust(laptop.home, name, project)
        preload_mcp(laptop)
        assert "trust that folder" not in laptop.run("doctor", check=False).stdout
        session = client.ask(
            "Move the ledger to double entry", Shell("sh check.sh"), Say("Half of it is done.")
        ).session
        laptop.run("index")
        client.compact(session)
        turn = client.ask(
            "/recall zeppelin", Recall("zeppelin"), Say("Found."), resume=session, flags=AWAIT_MCP.get(name, ())
        )

    assert "zeppelin tunnel" in turn.sent
    assert "tell me what bears on: zeppelin" in turn.sent or name == "codex"
    assert not subprocess.check_output(["git", "-C", project, "status", "--porcelain"])
    assert turn.times_sent("**Task:** Move the ledger to double entry") == 1
    assert "The repository is still at commit" in turn.sent


def test_claude_code_recalls_what_codex_solved_on_a_machine_that_is_now_off(machines):
    laptop, desktop = machines.paired("laptop", "desktop", **LONG_HOOK_DEADLINE)
    with open_client("codex", laptop.environment, make_project(laptop.home / "shop", FILES)) as codex:
        codex.ask("The payment webhook times out on staging.", Shell("cat pool.ini"), Say(FIX))
    eventually(lambda: desktop.hits("pgbouncer"))  # captured and pushed with no command
    laptop.stop()

    project = make_project(desktop.home / "src/store", FILES)
    with open_client("claude", desktop.environment, project) as claude:
        # The hooks go first, since the default branch is told of its latest session only.
        desktop.run("install", "claude", "--project", project, "--no-service")
        unasked = claude.ask("Hello", Say("Hello."))
        assert not subprocess.check_output(["git", "-C", project, "status", "--porcelain"])
        desktop.run("uninstall", "claude", "--project", project)
        desktop.run("install", "claude", "--mcp-only", "--no-service")
        preload_mcp(desktop)
        asked = claude.ask("Has this come up before?", Recall("webhook timeout"), Say("It has."))

    assert "default_pool_size to 40" in asked.sent
    assert "codex on laptop" in unasked.sent
    assert not laptop.peers()


def test_search_works_inside_the_sandbox_of_codex(laptop):
    project = make_project(laptop.home / "shop", FILES)
    seed(laptop, project)
    with open_client("codex", laptop.environment, project) as codex:
        search, write = Shell(f"{laptop.executable} search invoices"), Shell(f"{laptop.executable} remember lost")
        turn = codex.ask("Look it up", search, write, Say("Found."))

    assert "rounded half to even" in turn.sent
    assert "Nothing was written" in turn.sent


def test_doctor_and_codex_agree_on_whether_the_hooks_are_trusted(machines):
    def state():
        sections = laptop.json("doctor", check=False)["sections"]
        return next(
            finding["state"] for section in sections for finding in section["findings"] if finding["subject"] == "codex"
        )

    def note_reaches_model():
        return "half to even" in codex.run("codex", "exec", "Hello", steps=[Say("Hello.")]).sent

    laptop = machines("laptop", **LONG_HOOK_DEADLINE)
    project = make_project(laptop.home / "shop", FILES)
    laptop.run("remember", "Invoices are rounded half to even", cwd=project)
    with open_client("codex", laptop.environment, project) as codex:
        laptop.run("install", "codex", "--no-service")
        assert (state(), note_reaches_model()) == ("untrusted", False)

        with (laptop.home / ".codex/config.toml").open("a") as config:  # as the dialog does
            for key, digest in own_hooks(laptop.home / ".codex/hooks.json"):
                config.write(f'\n[hooks.state."{key}"]\ntrusted_hash = "{digest}"\n')

        assert (state(), note_reaches_model()) == ("wired", True)
