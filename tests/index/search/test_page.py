"""The whole passages that a search shows."""

import random

import pytest

from cli.rendering import as_text
from index.answers.recall import recall
from index.search.query import parse
from index.search.request import Request
from peer.memory.results import Found, Origins
from peer.runtime.tokens import page_of
from tests.support.memory import DAY, NOW, session

REQUEST = "The nightly export job dies halfway through, please find out why"
GUESS = "The nightly export probably dies from a network timeout, or maybe from a slow disk. Let me check both."
CAUSE = "The nightly export dies because it loads every order into memory at once. I fixed it by streaming the rows."


def recalled(memory, text, **options):
    return recall(memory.view(), Request(text, NOW, rerank=False, **options))


def paragraphs(subject, count):
    return [f"Part {number} of the notes on {subject}. " + "It goes on at length. " * 25 for number in range(count)]


async def test_the_later_conclusion_stands_for_the_hit_and_is_read_last(memory):
    steps = ["Hello there, one more thing for today", ("reply", "Go on."), REQUEST, ("reply", GUESS), ("reply", CAUSE)]
    await memory.add(session("export", steps))

    (hit,) = recalled(memory, "why does the nightly export die?").hits

    assert [passage.text for passage in hit.passages] == [REQUEST, GUESS, CAUSE]
    assert hit.shown_text == CAUSE


async def test_a_reply_comes_with_its_request_if_that_is_not_shown(memory):
    steps = ["Hello there, one more thing for today", "Please have a look at last night's alerts", ("reply", CAUSE)]
    await memory.add(session("export", steps))
    (passage, *_) = recalled(memory, "streaming rows").hits[0].passages
    assert (passage.request, passage.text) == ("Please have a look at last night's alerts", CAUSE)


async def test_an_error_in_a_tools_output_comes_with_the_reply_that_closed_its_turn(memory):
    error = "MemoryError: cannot allocate 4 GiB"
    await memory.add(session("export", [REQUEST, ("command", "make export", error), ("reply", CAUSE), "Thanks"]))
    passages = recalled(memory, "MemoryError").hits[0].passages
    assert [(passage.kind, passage.text) for passage in passages] == [("output", error), ("reply", CAUSE)]


async def test_only_the_matching_part_of_a_long_message_is_shown_and_its_code_is_fenced(memory):
    code = "".join(f"setting_{number} = {number}\n" for number in range(150))
    await memory.add(session("long", [f"Use this:\n```\n{code}walrus = 1\n{code}```\nThat is all."]))

    (passage,) = recalled(memory, "walrus").hits[0].passages

    assert "walrus = 1" in passage.text
    assert len(passage.text) < 900
    assert passage.text.startswith("…\n\n```\n")
    assert passage.text.endswith("\n```\n\n…")


async def test_a_repeated_text_is_shown_once(memory):
    await memory.add(session("export", [REQUEST, ("reply", CAUSE), REQUEST, ("reply", CAUSE)]))
    texts = [passage.text for passage in recalled(memory, "why does the nightly export die?").hits[0].passages]
    assert sorted(texts) == sorted([REQUEST, CAUSE])


async def test_a_plan_that_was_sent_again_with_another_ending_is_shown_once(memory):
    plan = "Plan: stream the rows of the nightly export. " + "Each step is small. " * 20
    await memory.add(session("export", [f"{plan}Then test.", ("reply", CAUSE), f"{plan}Then deploy."]))
    passages = recalled(memory, "what was the plan for the nightly export?").hits[0].passages
    assert sum(passage.text.startswith(plan) for passage in passages) == 1


@pytest.mark.parametrize(
    ("question", "emphasis"),
    [("what happens on a retry?", 1), ("is it still cached?", 2), ("what was it for?", 0), ("retry cache", 0)],
)
def test_a_questions_tense_tells_whether_it_concerns_now(question, emphasis):
    assert parse(question).concerns_now == emphasis


async def test_every_passage_is_on_the_first_page_and_the_first_hit_has_the_most(memory):
    rng = random.Random(1)
    subjects = "the ledger export", "счета и возвраты", "支付回调", "the ledger import"
    for number in range(12):
        texts = ["\n\n".join(paragraphs(rng.choice(subjects), rng.randint(1, 6))) for _ in range(4)]
        steps = [f"Write down all about {rng.choice(subjects)} in round {number}", *(("reply", text) for text in texts)]
        await memory.add(session(f"s{number}", steps, time=NOW - number * DAY))
    for subject in subjects:
        results = recalled(memory, f"what do the notes say on {subject}?")
        hits = list(map(Origins(memory.view()).hit, results.hits))
        page = page_of(as_text(Found(subject, results.total, results.tier, results.capped, 0, hits, True, 1)), 1)

        sizes = [sum(len(passage.text.encode()) for passage in hit.passages) for hit in hits]
        assert sizes[0] == max(sizes)
        last = [hit for hit in hits if hit.passages][-1]
        assert last.passages[-1].text.strip("…\n ")[-200:].splitlines()[-1] in page.partition(last.id)[2]


async def test_a_doubtful_search_shows_one_passage_only(memory):
    await memory.add(*(session(f"s{number}", [f"{REQUEST} {number}", ("reply", CAUSE)]) for number in range(3)))
    results = recalled(memory, "which kubernetes cluster runs the billing job for the mobile storefront?")
    assert not results.confident
    assert [len(hit.passages) for hit in results.hits] == [1, 0, 0]


async def test_a_session_that_several_wordings_find_comes_first(memory):
    said = {"both": "The pool was exhausted, so requests stalled.", "pool": "pool", "stalled": "stalled"}
    await memory.add(*(session(name, [text]) for name, text in said.items()))
    assert memory.found("pool")[0] == "pool"
    assert memory.found("pool", also=["stalled"])[0] == "both"


async def test_keywords_that_lie_scattered_over_a_long_output_are_found_but_not_trusted(memory):
    filler = " ".join(f"line{number}" for number in range(3000))
    await memory.add(session("log", [REQUEST, ("command", "cat log", f"kafka {filler} consumer {filler} lag")]))
    results = memory.search("kafka consumer lag")
    assert (results.tier, results.total, results.confident) == ("exact", 1, False)


async def test_a_question_about_now_also_gets_the_latest_work_on_its_subject(memory):
    def worked(name, reply, days):
        return session(name, [("command", "make", "ok"), ("reply", reply)], time=NOW - days * DAY)

    old = "Does the importer block duplicate orders? Yes, the importer does block duplicate orders."
    new = "Duplicate orders no longer block the importer, which only warns about them and goes on with the rest."
    await memory.add(worked("old", old, 60), worked("again", f"{old} Really.", 50), worked("new", new, 20))

    about_now = recalled(memory, "does the importer block duplicate orders?").hits
    about_then = recalled(memory, "did the importer block duplicate orders?").hits

    assert new in [passage.text for hit in about_now[:2] for passage in hit.passages]
    assert [hit.source.session for hit in about_then][-1] == "new"


async def test_a_word_that_is_in_every_text_is_no_error(memory):
    await memory.add(*(session(f"s{number}", [f"walrus {number}"] * 30) for number in range(40)))
    assert recalled(memory, "walrus", also=["walrus!"]).hits[0].passages
