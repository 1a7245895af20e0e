import pytest

from crdt.sessions import Parent
from index.answers.recall import recall
from index.answers.reversals import mark_reversed
from index.core.scope import Visibility
from index.reader.texts import Texts
from index.search import engine
from index.search.request import Request

NOON = 1_770_724_800_000  # of 2026-02-10
DECIDED = [("user", "Runs overwrite each other"), ("assistant", "Added per-session log files, for the walrus runs.")]
UNDONE = "Removed the per-session log files; all logs now go to one file."
UNDOING = [("user", "The folder is too full"), ("assistant", UNDONE)]


async def found(memory, query="walrus log"):
    (hit,) = (await memory.ask("search", query=query)).hits
    return hit


async def test_the_mark_quotes_a_session_that_is_no_hit_and_says_where(memory):
    await memory.add("one", DECIDED, start=NOON - 10**9)
    await memory.add("two", UNDOING, start=NOON)
    (evidence,) = (await memory.ask("search", query='"one file"')).hits
    assert evidence.marks == []
    assert (await found(memory)).marks == [
        f'reversed later, on 2026-02-10 ({evidence.id}:{evidence.event}): "{UNDONE}"'
    ]


@pytest.mark.parametrize(
    ("steps", "options", "count"),
    [
        ([("user", "Remove the per-session log files.")], {}, 1),
        ([("user", "Remove the per-session log files.")], {"parent": Parent("other", "subagent")}, 0),
        ([("assistant", "Remove the per-session log files.")], {}, 0),
        (UNDOING, {"start": NOON - 10**9}, 0),
        (UNDOING, {"root": "/work/blog"}, 0),
    ],
    ids=["an order", "an order to a subagent", "a proposal", "earlier", "another project"],
)
async def test_what_counts_as_evidence(memory, steps, options, count):
    await memory.add("one", DECIDED, start=NOON)
    await memory.add("two", steps, **{"start": NOON + 10**9} | options)
    assert len((await found(memory)).marks) == count


@pytest.mark.parametrize(("steps", "count"), [(UNDOING, 1), (UNDOING[1:], 0)], ids=["later turn", "same turn"])
async def test_in_the_same_session_only_a_later_turn_counts(memory, steps, count):
    await memory.add("one", [*DECIDED, *steps])
    hits = engine.search(memory.view, Request("walrus log", NOON)).hits
    mark_reversed(Texts(memory.view), hits, "walrus log")
    assert len(hits[0].marks) == count


async def test_a_session_that_the_caller_may_not_see_is_not_quoted(memory):
    await memory.add("one", DECIDED)
    await memory.add("two", UNDOING, on="desktop")
    assert (await found(memory)).marks
    view = memory.view.narrowed(Visibility(frozenset([memory.view.machines.me])))
    assert [hit.marks for hit in recall(view, Request("walrus log", NOON)).hits] == [[]]


async def test_the_page_leaves_room_for_the_mark(memory):
    added = "Added per-session log files for the walrus runs."
    await memory.add("one", [("assistant", f"{added} Run {number} {'went well, ' * 20}") for number in range(40)])
    before = (await memory.ask("search", query="which logs were added for the walrus runs?")).hits[0]
    await memory.add("two", [("assistant", f"{UNDONE[:-1]}, {'which is far tidier, ' * 5}at last.")])
    after = (await memory.ask("search", query="which logs were added for the walrus runs?")).hits[0]
    assert after.marks
    assert 0 < len(after.passages) < len(before.passages)


async def test_a_reversal_of_something_else_than_was_asked_about_is_not_marked(memory):
    await memory.add("one", DECIDED)
    await memory.add("two", UNDOING)
    assert (await found(memory, "walrus")).marks == []
