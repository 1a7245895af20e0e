import json

import pytest

from crdt.clock import wall_ms
from crdt.errors import PeerError
from index.answers import advice
from index.core.scope import EVERYTHING, Scope, Visibility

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
    ("ctx", {}),
    ("ctx", {"topic": "invoices"}),
    ("blame", {"path": "export.py"}),
    ("files", {"topic": "invoices"}),
    ("how", {"what": "make"}),
    ("fix", {"error": "not built"}),
    ("friction", {}),
    ("insights", {}),
    ("wip", {}),
    ("restore", {"path": "export.py"}),
    ("today", {}),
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

    text = advice.before_compaction(memory.view, Scope(without_session="one"), "claude", "one").text

    for part in "zebra invoices", "stream the zebra rows", "zebra/export.py", "`pytest` (failed)", "Handle leap years":
        assert part in text
    assert advice.before_compaction(memory.view, EVERYTHING, "claude", "unknown") is None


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

    assert today.total == 2
    assert today.today == 1
    assert [session.machine for session in today.sessions] == ["desktop"]
    assert today.question.sessions == 2
    assert today.question.answer[:20] == "We decided to stream"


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
    limited = memory.view.narrowed(Visibility(frozenset([memory.laptop.me])))
    assert advice.before_edit(memory.view, EVERYTHING, "zebra/export.py", any_reason=True)
    assert not advice.before_edit(limited, EVERYTHING, "zebra/export.py", any_reason=True)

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


async def test_an_outcome_is_what_was_said_after_the_last_edit(memory):
    done = "The export now streams its rows, so memory stays flat."
    steps = [("user", "Stream the export"), ("edit", "export.py", "a", "b"), ("assistant", done)]
    steps += [("user", "Rename the flag"), ("edit", "cli.py", "a", "b"), ("assistant", "All tests pass.")]
    steps += [("user", "Add a progress bar"), ("assistant", "The loop in this file is the right place for it.")]
    await memory.add("one", [*steps, ("edit", "export.py", "b", "c")])

    assert (await memory.ask("wip")).sessions[0].outcome == done


async def test_a_command_that_ran_again_without_its_prefix_is_not_left_failing(memory):
    steps = [("user", "Check the build"), ("run", "proxy yarn run test", "error: unknown subcommand 'yarn'", 2)]
    await memory.add("one", [*steps, ("run", "yarn run test", "3 passed", 0), ("assistant", "It passes.")])

    assert (await memory.ask("wip")).sessions[0].open == []
