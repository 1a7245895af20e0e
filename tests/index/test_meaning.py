import random
from datetime import date, datetime

import pytest

from index.models.library import DEFAULT, Models
from index.search import relevance
from index.search.dates import dates_in
from index.search.matching import filters_of
from index.search.query import parse
from index.search.request import Request
from index.search.texts import Texts
from index.vectors.nearest import nearest, scanned
from tests.support.memory import DAY, NOW, session

TOPICS = {
    "car": "My car would not start this morning and the mechanic replaced the battery.",
    "food": "I baked sourdough bread and made tomato soup for the guests.",
    "database": "The postgres query is slow since the orders table lacks an index.",
    "music": "We practised guitar and piano for the concert.",
}


async def test_a_question_finds_a_session_that_shares_no_word_with_it(memory):
    await memory.add(*(session(name, [text]) for name, text in TOPICS.items()))
    assert memory.found("what was wrong with the vehicle?")[0] == "car"
    assert memory.found("which musical instruments do they play?")[0] == "music"


async def test_a_date_in_a_question_is_a_hint_and_no_filter(memory):
    await memory.add(*(session(f"{n}", ["we tuned the garbage collector"], time=NOW - n * DAY) for n in (1, 21, 90)))
    assert memory.found("what did we tune three weeks ago?")[0] == "21"
    assert memory.found("what did we tune yesterday?")[0] == "1"
    assert len(memory.found("what did we tune in March 2019?")) == 3


async def test_reading_marks_what_is_told_with_its_time_and_what_comes_up_early(memory):
    filler = [f"go on with step {n}" for n in range(8)]
    dated, late = session("dated", ["we rotated the keys yesterday"]), session("late", [*filler, "we rotated the keys"])
    await memory.add(dated, late)
    index, request = memory.index, Request("who rotated the keys?", NOW, rerank=False)
    evidence = relevance.evidence_for(index, index.text.snapshot, filters_of(index, request), parse(request.text), NOW)
    found = {one.source.session: one.features for _, one in relevance.ranked(evidence, request, Texts(index)).order}
    assert [found[name]["dated"] for name in ("dated", "late")] == pytest.approx([1, 0], abs=0.01)
    assert [found[name]["early"] for name in ("dated", "late")] == pytest.approx([1, 0.5], abs=0.01)


async def test_a_hit_quotes_the_line_that_settled_the_matter(memory):
    settled = "The upload test was flaky because two workers shared one temporary folder."
    steps = ["Look into this please", ("reply", "I will look at the flaky upload test."), ("reply", settled)]
    await memory.add(session("one", steps))
    assert memory.search("why was the upload test flaky?").hits[0].snippet == settled


@pytest.mark.parametrize(
    ("phrase", "first", "last"),
    [
        ("on 3 May, 2026", date(2026, 5, 3), date(2026, 5, 3)),
        ("May 3rd 2026", date(2026, 5, 3), date(2026, 5, 3)),
        ("2026-05-03", date(2026, 5, 3), date(2026, 5, 3)),
        ("in February", date(2027, 2, 1), date(2027, 2, 28)),
        ("during 2025", date(2025, 1, 1), date(2025, 12, 31)),
        ("yesterday", date(2027, 3, 9), date(2027, 3, 9)),
        ("last Friday", date(2027, 3, 5), date(2027, 3, 5)),
        ("two days ago", date(2027, 3, 7), date(2027, 3, 9)),
    ],
)
def test_dates_are_read_and_taken_out_of_the_question(phrase, first, last):
    spans, rest = dates_in(f"what broke {phrase}", int(datetime(2027, 3, 10, 12).timestamp() * 1000))
    assert (date.fromtimestamp(spans[-1].start / 1000), date.fromtimestamp(spans[-1].end / 1000 - 1)) == (first, last)
    assert rest.split()[:2] == ["what", "broke"]
    assert not any(character.isdigit() for character in rest)


def test_other_words_and_numbers_are_no_dates():
    for text in "may I use port 2025", "the market decided", "on 31 February 2026":
        assert dates_in(text, NOW)[0] == []


async def crowded(memory, sessions=250):
    rng, words = random.Random(1), " ".join(TOPICS.values()).split()
    await memory.add(*(session(f"s{n}", [" ".join(rng.sample(words, 8)) for _ in range(6)]) for n in range(sessions)))
    return memory.models.embedder.embed([" ".join(rng.sample(words, 4)) for _ in range(20)])


@pytest.mark.parametrize(("many", "width"), [(80_000, 256), (100, 128)])
async def test_the_graph_finds_what_a_scan_finds_and_a_filter_loses_nothing(memory, monkeypatch, many, width):
    monkeypatch.setattr("index.vectors.hnsw.MANY", many)
    queries, index = await crowded(memory), memory.index
    assert (len(index.graph), index.graph.width) == (1500, width)
    shared = sum(
        len({one.at for one in nearest(index, query, 10)} & {one.at for one in scanned(index, query, 10)})
        for query in queries
    )
    assert shared >= 0.98 * 10 * len(queries)
    sources = [source.id for source in index.sources()]
    for allowed in sources[:1], sources[:220]:
        found = nearest(index, queries[0], 10, allowed)
        assert {one.at for one in found} == {one.at for one in scanned(index, queries[0], 10, allowed)}
        assert len(found) == min(10, 6 * len(allowed))


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:99] + b"\xff" * 99 + data[198:]]
)
async def test_a_damaged_graph_file_is_never_loaded(memory, damage):
    queries = await crowded(memory, 20)
    before = nearest(memory.index, queries[0], 10)
    memory.filler.save(1)
    (path,) = memory.index.folder.glob("hnsw-*")
    memory.build(memory.index.folder)
    assert (len(memory.index.graph), memory.index.graph.unsaved) == (120, 0)
    path.write_bytes(damage(path.read_bytes()))
    memory.build(memory.index.folder)
    assert (path.exists(), memory.index.graph.unsaved) == (False, 120)
    assert nearest(memory.index, queries[0], 10) == before


def test_an_unused_reranker_is_let_go_and_comes_back(monkeypatch):
    models = Models(DEFAULT)
    monkeypatch.setattr(models, "_prepared", lambda _name: object())
    first = models.reranker
    models.unload_reranker(unused_for=3600)
    assert models.reranker is first
    models.unload_reranker(unused_for=0)
    assert not models.holds_reranker
    assert models.reranker not in (None, first)
