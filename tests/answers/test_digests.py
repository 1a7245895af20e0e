import json

import pytest

from crdt.errors import PeerError
from crdt.log import wall_ms
from index.answers import advice
from index.scope import EVERYTHING, Scope, Visibility

TODOS = [{"content": "Write the parser", "status": "completed"}, {"content": "Handle leap years", "status": "pending"}]
STORY = [
    ("user", "How do we export the zebra invoices?"),
    ("tool", f"TodoWrite todos: {json.dumps(TODOS)}", "ok"),
    ("edit", "zebra/export.py", "zebra = 1", "zebra = 2"),
    ("run", "make zebra", "error: zebra is not built", 2),
    ("run", "zebractl init", "", 0),
    ("run", "make zebra", "", 0),
    ("run", "pytest", "E   ValueError: zebra has no day 30", 1),
    ("assistant", "We decided to stream the zebra rows because a month does not fit in memory. Shall I go on?"),
]
QUESTIONS = [
    *(("ctx", {}), ("ctx", {"topic": "invoices"}), ("blame", {"path": "export.py"}), ("files", {"topic": "invoices"})),
    *(("how", {"what": "make"}), ("fix", {"error": "not built"}), ("friction", {}), ("insights", {}), ("wip", {})),
    *(("restore", {"path": "export.py"}), ("today", {})),
]


async def test_open_work_is_what_still_fails_is_planned_or_was_asked(memory):
    tasks = [("tool", f"TaskCreate subject: {name}", f"Task #{number} created") for number, name in enumerate("AB")]
    await memory.add("one", STORY)
    await memory.add("two", [*tasks, ("tool", "TaskUpdate taskId: 0\nstatus: completed", ""), ("user", "Now the docs")])

    two, one = (await memory.ask("wip")).sessions

    assert two.open == ["To do: B", "Unanswered: Now the docs"]
    assert one.open == [
        "Failing: `pytest`: ValueError: zebra has no day 30",
        "To do: Handle leap years",
        "The agent asked: Shall I go on?",
    ]


async def test_before_compaction_a_session_gets_its_own_state_back(memory):
    await memory.add("one", STORY, size=2)

    text = advice.before_compaction(memory.index, Scope(without_session="one"), "claude", "one").text

    for part in "zebra invoices", "stream the zebra rows", "zebra/export.py", "`pytest` (failed)", "Handle leap years":
        assert part in text
    assert advice.before_compaction(memory.index, EVERYTHING, "claude", "unknown") is None


async def test_sharing_redacts_again_even_where_a_text_is_cut(memory):
    secret = "acme-" + "7" * 40
    prompts = [("user", f"{'x' * length}{secret} in /home/ann/shop") for length in (5, 60, 270, 420)]
    await memory.add("one", [*prompts, ("edit", "/home/ann/notes.md", "a", "b"), ("assistant", f"It uses {secret}.")])
    memory.configure('[capture]\nredact = ["acme-7{40}"]')

    shared = await memory.text("share", id="one")

    assert "[REDACTED:custom] in ~/shop" in shared
    assert "acme-" not in shared
    assert "/ann" not in shared


async def test_today_counts_sessions_and_finds_a_question_asked_twice(memory):
    await memory.add("old", STORY)
    assert (await memory.ask("today")).question is None
    await memory.add("new", [("user", "how do I export zebra invoices"), STORY[-1]], start=wall_ms(), on="desktop")

    today = await memory.ask("today")

    assert (today.total, today.today, [one.machine for one in today.sessions]) == (2, 1, ["desktop"])
    assert (today.question.sessions, today.question.answer[:20]) == (2, "We decided to stream")


async def answers_naming_zebras(memory):
    return [number for number, (name, asked) in enumerate(QUESTIONS) if "zebra" in await memory.text(name, **asked)]


async def test_no_answer_shows_what_is_withheld_or_forgotten(memory):
    for name in "abc":
        await memory.add(name, STORY, on="desktop")
    assert await answers_naming_zebras(memory) == list(range(len(QUESTIONS)))

    memory.configure('[trust]\nsearch = ["this"]')
    assert await answers_naming_zebras(memory) == []
    assert "withheld 3 sessions" in await memory.text("fix", error="not built")
    with pytest.raises(PeerError):
        await memory.ask("share", id="a")
    hidden = Scope(visibility=Visibility(authors=[memory.laptop.me]))
    assert advice.before_edit(memory.index, EVERYTHING, "zebra/export.py")
    assert not advice.before_edit(memory.index, hidden, "zebra/export.py")

    memory.configure("")
    for name in "abc":
        await memory.erase(name)
    assert not (await memory.ask("restore", path="export.py")).spans
    assert not (await memory.ask("how", what="make")).commands
    memory.follower.catch_up()
    assert await answers_naming_zebras(memory) == []


@pytest.mark.parametrize("text", ["%", "_", "\\", '"', "'; --", "(", "a:b", "NOT", "*", "\0", "发票", "/", "x " * 2000])
async def test_any_text_is_literal(memory, text):
    await memory.add("one", STORY)

    assert (await memory.ask("how", what=text)).commands == []
    assert (await memory.ask("blame", path=text)).sessions == []
    assert (await memory.ask("restore", path=text)).spans == []
    assert len((await memory.ask("fix", error=text)).fixes) == (text == "NOT")
    for name in "files", "ctx":
        assert await memory.text(name, topic=text)
