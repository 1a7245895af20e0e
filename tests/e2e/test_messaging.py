"""Real agents coordinating through broadcasts and tasks."""

import json

from tests.e2e.clients import Call, Say, open_client
from tests.support.agents import checkout
from tests.support.machines import eventually

CHANGE = "GET /users now returns a page object instead of a list"


def test_codex_broadcasts_and_claude_code_on_the_other_machine_sees_the_task(machines):
    laptop, desktop = machines.paired("laptop", "desktop", PEER_HOOK_SECONDS="2.5")
    api, web = checkout(laptop, "api"), checkout(desktop, "web")
    with (
        open_client("codex", laptop.environment, api) as codex,
        open_client("claude", desktop.environment, web) as claude,
    ):
        laptop.run("install", "codex", "--no-service")
        desktop.run("install", "claude", "--no-service")
        session = claude.ask("Look at the user list", Say("Looked.")).session
        desktop.run("index")
        laptop.run("sync")

        arguments = json.dumps({"text": CHANGE, "to": "web"})
        broadcast = Call("exec", f"text(await tools.mcp__peer__broadcast({arguments}));")
        # Codex begins its turn without a server that is slow to start, unless that is required.
        sending = codex.ask("Paginate users", broadcast, flags=["-c", "mcp_servers.peer.required=true"])
        assert "as a suggested task" in sending.sent, sending.output
        (task,) = eventually(lambda: desktop.json("tasks", cwd=web)["tasks"])
        claim = Call("mcp__peer__task", {"id": task["id"], "do": "claim"})
        loading = Call("ToolSearch", {"query": "select:mcp__peer__task,mcp__peer__inbox"})
        steps = loading, Call("mcp__peer__inbox", {}), claim, Say("Claimed.")
        turn = claude.ask("Carry on", *steps, resume=session, flags=["--allowedTools=mcp__peer"])
        assert "Message " + task["id"] not in codex.ask("Anything new?", resume=sending.session).sent

    first = json.dumps(turn.requests[0])
    assert first.count(CHANGE) == 1
    assert f"from codex on laptop in api, suggested as task {task['id']}" in first
    assert "No unread messages." in turn.sent
    assert eventually(lambda: laptop.json("tasks", "show", task["id"])["holder"])["session"] == session
