"""Checkpoints with real agents: the DeepSeek Harness plugin, and summaries that a client writes."""

import pytest

from peer.features.checkpoints.summaries import WRITERS
from tests.e2e.clients import Call, Say, make_project, open_client
from tests.e2e.clients.model import URL
from tests.e2e.clients.script import offered_tools
from tests.e2e.clients.setups import SETUPS, Setup
from tests.support.transcripts import write_session

HARNESS = Setup(
    env={"DEEPSEEK_BASE_URL": URL, "DEEPSEEK_API_KEY": "dummy"},
    files={},
    command=["dsh", "--profile", "headless"],
    resume="",
    session_key="id",
    prompt_flag=(),
)
TOOLS = {f"peer_{mode}" for mode in ("load", "save", "status", "list", "search", "create")}
DESIGN = [
    ("user", "How do we store carts?"),
    ("assistant", "Carts go in Redis. " + "It is quick. " * 1500 + "Settled."),
]


def with_a_saved_session(machine):
    project = make_project(machine.home / "shop", {"a.txt": "a"})
    write_session(machine.home, "codex", DESIGN, session="earlier", cwd=str(project))
    machine.run("checkpoint", "new", "design", cwd=project)
    machine.run("save", "earlier", cwd=project)
    return project


def offered(turn):
    return {name for request in turn.requests for name in offered_tools(request)}


def test_the_harness_loads_saves_and_has_a_switch_for_each_part(machines, monkeypatch):
    monkeypatch.setitem(SETUPS, "dsh", HARNESS)
    laptop = machines("laptop", PEER_HOOK_SECONDS="8")
    project = with_a_saved_session(laptop)
    with open_client("dsh", laptop.environment, project) as harness:
        laptop.run("install", "dsh", "--no-service")
        turn = harness.ask(
            "Build it",
            Call("peer_search", {"query": "Redis"}),
            Call("peer_load", {"name": "nowhere"}),
            Call("peer_create", {"name": "build"}),
            Call("peer_save", {"name": "build", "summary": "Half done"}),
            Call("peer_save", {"summary": "The cart is built"}),
            Call("peer_status", {}),
            Call("peer_list", {}),
            Call("peer_load", {}),
            Say("Saved."),
        )
        assert DESIGN[1][1] in "\n".join(map(str, turn.requests[:2]))  # whole, though other agents' caps would cut it
        assert offered(turn) >= TOOLS
        assert "peer-checkpoints" in turn.sent
        assert "No checkpoint is called nowhere" in turn.sent
        assert "# Checkpoints build: 1 saved" in turn.sent
        saved = [
            (session["agent"], session["text"]) for session in laptop.json("load", "build", cwd=project)["sessions"]
        ]
        assert saved == [("dsh", "The cart is built")]

        laptop.configure("[dsh]\ntools = false\nskill = false\n")
        harness.project = make_project(laptop.home / "blog", {"b.txt": "b"}, "git@example.com:dev/blog.git")
        turn = harness.ask("Hello", Say("Hi."))
        assert not offered(turn) & TOOLS
        assert "peer-checkpoints" not in turn.sent
        assert "<peer-memory>" not in turn.sent

    def at_start(session, settings):
        laptop.configure(f"[dsh]\n{settings}\n")
        payload = f'{{"hook_event_name": "UserPromptSubmit", "session_id": "{session}", "prompt": "Go"}}'
        return laptop.run("hook", "dsh", input=payload, cwd=project).stdout

    laptop.run("goto", "design", cwd=project)
    assert 50 < at_start("one", "budget = 300").count("It is quick") < 150
    assert "# Checkpoints" not in at_start("two", "auto_load = false")
    laptop.run("uninstall", "dsh")
    assert not (laptop.home / ".dsh/node_modules/dsh-peer").exists()


@pytest.mark.parametrize("name", WRITERS)
def test_a_client_writes_a_summary_without_tools_and_leaves_no_session(laptop, name):
    project = with_a_saved_session(laptop)
    steps = []
    if name == "codex":  # it offers its tools through one that runs JavaScript
        steps.append(Call("exec", "text(`shell: ${typeof tools.exec_command}`)"))
    with open_client(name, laptop.environment, project) as client:
        laptop.stop()  # the background peer runs the client, so it must start beside the model
        turn = client.run(laptop.executable, "checkpoint", "summarise", "earlier", "--agent", name, steps=steps)

    assert "Carts go in Redis" in turn.sent
    assert not offered(turn) & {"Bash", "Read", "bash", "read", "exec_command", "shell", "shell_command", "web_search"}
    assert not steps or "shell: undefined" in turn.sent
    assert [session["text"] for session in laptop.json("load", cwd=project)["sessions"]] in (["A session"], ["Done."])
    laptop.run("index")
    assert laptop.json("status")["sessions"] == 1
