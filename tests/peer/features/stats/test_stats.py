import json
import shutil
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from playwright.sync_api import sync_playwright

from crdt.entry import PERSONAL
from crdt.errors import PeerError
from crdt.membership import revocations
from crdt.sessions import Parent
from peer.runtime.call import Call, Interface
from peer.runtime.operation import operations
from peer.runtime.tokens import tokens_in
from tests.support.logs import pair, sync
from tests.support.mcp import Agent
from tests.support.memory import DAY, NOW, session
from tests.support.transcripts import write_session

HOSTILE = "</script></title></text><img src=x onerror=alert(1)><script>alert(2)</script><!--]]>&amp;{{7*7}}"


def figures(rows):
    return {row["name"]: (row["sessions"], row["prompts"], row["commands"]) for row in rows}


async def test_work_counts_once_and_only_where_it_may_be_seen(local):
    laptop, desktop = await local(), await local("desktop")
    await pair(laptop.log, desktop.log)
    shared = session("one", ["first", ("command", "ls", "x"), "second"], time=NOW - 9 * DAY)
    helper = session("helper", ["a task", ("command", "ls", "x")], parent=Parent("one", "subagent"))
    await laptop.log.append([shared, helper])
    await desktop.log.append([shared, session("two", ["third"], agent="codex", project="web")])
    await sync(laptop.log, desktop.log)

    stats = await laptop("stats")

    assert figures(stats["agents"]) == {"claude": (1, 2, 2), "codex": (1, 1, 0)}
    assert figures(stats["projects"]) == {"shop": (1, 2, 2), "web": (1, 1, 0)}
    assert list(figures(stats["days"]).values()) == [(1, 2, 1), (1, 1, 1)]
    assert (await laptop("stats --since", datetime.fromtimestamp((NOW - 2 * DAY) / 1000, UTC)))["prompts"] == 1
    laptop.configure('[trust]\nsearch = ["this"]\n')
    stats = await laptop("stats")
    assert figures(stats["machines"]) == {"laptop": (1, 2, 2)}
    assert stats["withheld"] == 1
    with pytest.raises(PeerError, match="only from the command line"):
        await operations()["stats"](Call(laptop.machine, Interface.REST), {"card": str(laptop.home / "card.svg")})


async def test_a_fuller_copy_from_a_revoked_machine_does_not_displace_ones_own(local):
    laptop, desktop, stolen = await local(), await local("desktop"), await local("stolen")
    for other in desktop, stolen:
        await pair(laptop.log, other.log)
    await sync(laptop.log, desktop.log)
    await laptop.log.append([session("one", ["first"]), *revocations(laptop.log, stolen.log.me, PERSONAL)])
    await stolen.log.append([session("one", ["first", "forged", "forged again"])])
    await sync(stolen.log, desktop.log)
    await sync(desktop.log, laptop.log)
    assert len(laptop.log.store.records_of(session("one", []).subject)) == 2

    assert figures((await laptop("stats"))["machines"]) == {"laptop": (1, 1, 0)}


def test_recalls_are_tallied_and_hostile_text_stays_text_in_chromium(machines):
    laptop = machines("laptop", PEER_NAME="<img src=x onerror=alert(3)>", TZ="Asia/Kathmandu")
    late = datetime(2026, 5, 1, 18, 20, tzinfo=UTC)  # five minutes into the next day there
    steps = [("user", HOSTILE), ("run", HOSTILE, "", 0), ("assistant", "We keep the needle in a haystack.")]
    write_session(laptop.home, "claude", steps, cwd="/src/<svg onload=alert(4)>\x07", start=late)
    forged = {"type": "session", "agent": "<b>&\uffff", "session": "x", "events": [{"id": "1", "kind": "prompt"}]}
    (laptop.home / "forged.jsonl").write_text(json.dumps(forged))
    laptop.run("import", "forged.jsonl")
    laptop.run("promote", laptop.json("remember", "Staging needs the VPN")["id"])
    start = {"hook_event_name": "SessionStart", "session_id": "new", "cwd": str(laptop.home)}
    assert "VPN" in laptop.run("hook", "claude", input=json.dumps(start)).stdout
    answer = Agent(laptop).call("recall", query="needle")
    laptop.stop()

    stats = laptop.json("stats", "--card", "card.svg", "--html")
    laptop.run("view")

    recalls = stats["recalls"]
    assert (recalls["served"], recalls["tokens_answered"]) == (2, -(-len(answer) // 4))
    assert recalls["tokens_injected"]
    assert [day["name"] for day in stats["days"]] == ["2026-05-02"]
    card = "".join(ElementTree.parse(laptop.home / "card.svg").getroot().itertext())
    assert "<b>&" in card
    assert "alert" not in card
    with sync_playwright() as playwright:
        page, trouble = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        for event in "dialog", "pageerror", "console":
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.is_navigation_request() or trouble.append(request))
        page.goto((laptop.home / "peer-stats.html").as_uri())
        assert {"<svg onload=alert(4)>", "<img src=x onerror=alert(3)>"} <= set(page.locator("td").all_inner_texts())
        page.goto((laptop.home / "peer-memory.html").as_uri())
        assert page.inner_text("#count") == "3 of 3"
        page.fill("#query", 'NEEDLE "alert(1)"')
        page.keyboard.press("ArrowDown")
        assert page.inner_text("#count") == "1 of 3"
        assert page.text_content("#reader .prompt") == HOSTILE
        assert page.locator("#reader mark").all_text_contents() == ["alert(1)", "alert(1)", "needle"]
        page.select_option("[name=kind]", "note")
        assert page.inner_text("#count") == "Nothing matches."
        assert not page.locator("img, svg").count()
        assert not trouble


async def test_tokens_saved_are_the_output_less_its_digest_and_what_was_expanded(local):
    laptop, report = await local(), "A line of a long report, 40 characters.\n" * 500
    digest = await laptop("router digest", report)
    await laptop("router digest 'too short to digest'")
    expanded = await laptop("expand --lines 1-10", digest["pointer"])

    saved = 5000 - tokens_in(digest["text"]) - tokens_in(expanded["text"])
    assert (await laptop("stats"))["recalls"]["tokens_saved"] == saved
    assert f"saved about {saved:,}" in laptop.printed
    assert (await laptop("stats --since 2999-01-01"))["recalls"]["tokens_saved"] == 0
