import random

import pytest

from crdt.body import unpack
from crdt.sessions import Chunk
from index.models.library import DEFAULT, Models
from index.reader.texts import Texts
from index.search import relevance, weights
from index.search.matching import filters_of
from index.search.query import parse
from index.search.request import Request
from index.vectors.nearest import nearest, scanned
from tests.support.memory import DAY, NOW, session

TOPICS = {
    "car": "My car would not start this morning and the mechanic replaced the battery.",
    "food": "I baked sourdough bread and made tomato soup for the guests.",
    "database": "The postgres query is slow since the orders table lacks an index.",
    "music": "We practised guitar and piano for the concert.",
}


async def test_a_question_finds_a_session_that_shares_no_word_with_it(default_memory):
    memory = default_memory
    await memory.add(*(session(name, [text]) for name, text in TOPICS.items()))
    assert memory.found("what was wrong with the vehicle?")[0] == "car"
    assert memory.found("which musical instruments do they play?")[0] == "music"


async def test_a_date_in_a_question_is_a_hint_and_no_filter(memory):
    prompts = ["we tuned the garbage collector"]
    await memory.add(*(session(str(days), prompts, time=NOW - days * DAY) for days in (1, 21, 90)))
    assert memory.found("what did we tune three weeks ago?")[0] == "21"
    assert memory.found("what did we tune yesterday?")[0] == "1"
    assert len(memory.found("what did we tune in March 2019?")) == 3


async def test_the_second_pass_notices_a_sentence_that_says_when(default_memory):
    dated = session("dated", ["we rotated the keys yesterday"])
    await default_memory.add(dated, session("undated", ["we rotated the keys"]))
    view = default_memory.view()
    request = Request("who rotated the keys?", NOW)
    retriever = relevance.retriever_for(view, view.text.snapshot, filters_of(view, request), parse(request.text), NOW)
    ranked = relevance.first_pass(retriever, 10).ranked(weights.FIRST_PASS)

    assert relevance.read_closely(retriever, Texts(view), request.text, ranked)

    features = {candidate.source.session: candidate.features for candidate in ranked}
    assert [features[name]["dated"] for name in ("dated", "undated")] == pytest.approx([1, 0], abs=0.01)


async def test_a_hit_quotes_the_line_that_settled_the_matter(memory):
    settled = "The upload test was flaky because two workers shared one temporary folder."
    steps = ["Look into this please", ("reply", "I will look at the flaky upload test."), ("reply", settled)]
    await memory.add(session("one", steps))
    assert memory.search("why was the upload test flaky?").hits[0].snippet == settled


async def test_one_text_is_embedded_once_however_often_it_is_copied_or_read_again(memory, monkeypatch):
    steps = list(TOPICS.values())
    await memory.add(session("first", steps))
    embedded = []
    embed = memory.models.embedder.embed
    monkeypatch.setattr(memory.models.embedder, "embed", lambda texts: embedded.extend(texts) or embed(texts))

    await memory.add(session("copy", steps), session("first", [*steps, ("reply", "new " * 30)], revision=1))

    assert embedded == [f"{steps[-1]}\n{('new ' * 30).strip()}"]


async def test_a_reply_has_the_same_context_however_its_session_was_cut_into_chunks(memory):
    steps = [step for text in TOPICS.values() for step in (text, "yes", ("reply", f"Noted, at length: {text * 2}"))]
    whole = unpack(session("whole", steps).body, Chunk)
    pieces = [session("pieces", [], position=number, events=[event]) for number, event in enumerate(whole.events)]
    random.Random(1).shuffle(pieces)
    await memory.add(session("whole", steps))
    for piece in pieces:
        await memory.add(piece)

    query = "SELECT position, digest FROM passages JOIN sources ON source = id WHERE session = ? ORDER BY position"
    in_pieces, at_once = (memory.index.db.execute(query, (name,)).fetchall() for name in ("pieces", "whole"))
    assert in_pieces == at_once


async def add_random_sessions(memory, count):
    """Add sessions of six prompts each, and return the vectors of twenty questions in the same words."""
    rng = random.Random(1)
    words = " ".join(TOPICS.values()).split()

    def sentences(number, length):
        return [" ".join(rng.sample(words, length)) for _ in range(number)]

    await memory.add(*(session(f"s{number}", sentences(6, 8)) for number in range(count)))
    return memory.models.embedder.embed(sentences(20, 4))


def nearest_ten(index, query, sources=None):
    return nearest(index.db, index.graph, query, 10, sources)


def digests(vectors):
    return {near.digest for near in vectors}


@pytest.mark.parametrize(("max_whole", "width"), [(50_000, 256), (100, 128)])
async def test_the_graph_finds_what_a_scan_finds_and_a_filter_loses_nothing(memory, monkeypatch, max_whole, width):
    monkeypatch.setattr("index.vectors.hnsw.MAX_WHOLE_VECTORS", max_whole)
    queries = await add_random_sessions(memory, 250)
    index = memory.index
    assert len(index.graph) == 1500
    assert index.graph.width == width
    shared = sum(len(digests(nearest_ten(index, query)) & digests(scanned(index.db, query, 10))) for query in queries)
    assert shared >= 0.98 * 10 * len(queries)
    sources = [source.id for source in memory.view().sources()]
    for allowed in sources[:1], sources[:220]:
        passages = nearest_ten(index, queries[0], allowed)
        assert digests(passages) == digests(scanned(index.db, queries[0], 10, allowed))
        assert len(passages) == min(10, 6 * len(allowed))


@pytest.mark.usefixtures("small_graphs_are_saved")
@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:99] + b"\xff" * 99 + data[198:]]
)
async def test_a_damaged_graph_file_is_never_loaded(memory, damage):
    queries = await add_random_sessions(memory, 20)
    before = nearest_ten(memory.index, queries[0])
    memory.backfill.save()
    (path,) = memory.index.folder.glob("hnsw-*")
    memory.build(memory.index.folder)
    assert len(memory.index.graph) == 120
    assert len(memory.index.graph.unsaved) == 0
    path.write_bytes(damage(path.read_bytes()))
    memory.build(memory.index.folder)
    assert not path.exists()
    assert len(memory.index.graph.unsaved) == 120
    assert nearest_ten(memory.index, queries[0]) == before


def test_an_unused_reranker_is_unloaded_and_loads_again(monkeypatch):
    models = Models(DEFAULT)
    monkeypatch.setattr(models, "_load_prepared", lambda _name: object())
    first = models.reranker
    models.unload_reranker(unused_for=3600)
    assert models.reranker is first
    models.unload_reranker(unused_for=0)
    assert not models.holds_reranker
    assert models.reranker not in (None, first)
