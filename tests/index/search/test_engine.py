import random

import pytest

from crdt.body import pack, unpack
from crdt.entry import Draft
from crdt.sessions import Chunk, Parent
from index.answers.recall import recall
from index.answers.related import Situation, related
from index.core.scope import Scope, Visibility
from index.search.request import Request
from tests.support.memory import DAY, NOW, IndexedLog, note, session

SAID = {
    "apostrophe": "I don't want retries here",
    "path": "open src/app.py and look",
    "plus": "port it to C++ later",
    "letter": "plan C is the fallback, by force if need be",
    "flag": "push with --force this once",
    "colon": "map the ports a:b",
    "operator": "this is NOT ready",
    "quote": 'it ends in a stray " mark',
    "arrow": "write x => y",
    "camel": "call getUserProfile first",
    "chinese": "我们决定把数据库迁移到新的服务器",
    "japanese": "キャッシュを削除してください",
    "russian": "Мы исправили ошибки подключения",
    "touching": "调用parseConfig函数",
    "accent": "the café menu is rendered twice",
    "forms": "the migrations were failing on startup",
}


@pytest.fixture
async def varied(memory):
    await memory.add(*(session(name, [text]) for name, text in SAID.items()))
    return memory


async def test_any_query_is_literal_text_that_finds_its_match(varied):
    asked = {"don't": "apostrophe", "src/app.py": "path", "C++": "plus", "--force": "flag", "a:b": "colon"}
    asked |= {"NOT": "operator", '"': "quote", "=>": "arrow", '"stray " mark': "quote"}
    assert {query: varied.found(query)[0] for query in asked} == asked


async def test_words_are_found_in_any_script_and_inside_identifiers(varied):
    asked = {"数据库": "chinese", "キャッシュ": "japanese", "ошибка": "russian", "parseConfig": "touching"}
    asked |= {"user profile": "camel", "cafe": "accent", "数据库为什么要迁移？": "chinese"}
    assert {query: varied.found(query)[0] for query in asked} == asked
    (hit,) = varied.search("数据库").hits
    assert [hit.snippet[start:end] for start, end in hit.highlights] == ["数据库"]


@pytest.mark.parametrize(
    ("query", "tier"),
    [
        ("migrations failing", "exact"),
        ("migration fails", "forms"),
        ("migratoins failing", "close"),
        ("igration", "close"),
        ("why do migrations break at startup?", "relevant"),
    ],
)
async def test_the_tier_says_how_it_matched(varied, query, tier):
    results = varied.search(query)
    assert results.hits[0].source.session == "forms"
    assert results.tier == tier


async def test_what_was_never_said_finds_nothing(varied):
    for query in "xqzvwk", "zebra", "ERR_RETRIES_4711", '"want here"', "blorptastic quuxify", "giraffe volcano":
        results = varied.search(query)
        assert results.hits == [], query
        assert results.total == 0, query
        assert results.tier == "none", query


async def test_no_text_is_an_error(varied):
    rng = random.Random(1)
    pieces = [
        *'"“”()[]{}*?:^~\\/-+!#\0\n İß数😀',
        "AND",
        "OR",
        " the ",
        "why ",
        "May 3",
        "9 days ago",
        "x" * 200,
        "café",
        " does ",
        " retries ",
        " migrations menu ",
    ]
    for _ in range(300):
        query, *also = ("".join(rng.choices(pieces, k=rng.randint(1, 8))) for _ in range(rng.randint(1, 3)))
        now = rng.choice([0, NOW, 10**15])
        results = recall(varied.view(), Request(query, now, also=also))
        assert len(related(varied.view(), Situation(query, now, Scope()))) <= 2
        assert results.total >= len(results.hits)
        assert all(0 <= start < end <= len(hit.snippet) for hit in results.hits for start, end in hit.highlights)


async def test_a_filter_that_leaves_three_finds_those_three_on_every_tier(memory):
    crowd = [session(f"crowd{n}", [f"deploy timeout number {n}, the deploy timeout again"]) for n in range(600)]
    text = "among many other matters that came up today there was one deploy with a timeout"
    await memory.add(*crowd, *(session(f"few{n}", [f"{text} {n}"], project="blog", agent="codex") for n in range(3)))
    for scope in Scope(agent="codex"), Scope(projects=[memory.view().projects.named("blog")]):
        for query in "deploy timeout", "deploying timeouts", "deplyo timeout", "why was the deployment slow?":
            assert sorted(memory.found(query, scope=scope)) == ["few0", "few1", "few2"], query
    results = memory.search("deploy timeout")
    assert len(results.hits) == 10
    assert results.total == 603
    assert results.capped
    assert len(memory.found("why does the deploy time out?", limit=100)) == 100
    for query in "deploy timeout", "why does the deploy time out?":
        nobody = memory.search(query, visibility=Visibility(frozenset()))
        assert nobody.hits == []
        assert nobody.withheld == 603


async def test_since_and_kind_choose_passages(memory):
    await memory.add(
        session("old", ["rotate the keys"], time=NOW - 30 * DAY),
        session("new", ["hello there", ("command", "./rotate --keys", "done")]),
    )
    for query in "rotate keys", "how did we rotate the keys?":
        assert memory.found(query, scope=Scope(since=NOW - 2 * DAY)) == ["new"]
        assert memory.found(query, parts=["prompt"]) == ["old"]


async def test_an_exact_code_leads_among_look_alikes_and_repeats_do_not_fill_the_page(memory):
    def failing(name, code):
        return session(name, [("command", "make deploy", f"fatal: upload failed with code {code}, giving up")])

    same = [session(f"same{n}", ["cache flush failed"], time=NOW - n * DAY) for n in range(30)]
    explained = session("explained", [("reply", "The cache flush failed because the socket was closed too early.")])
    await memory.add(*(failing(f"log{n}", f"E{48000 + n}") for n in range(1000)), *same, explained)
    for query in "E48213", "upload failed with code E48213", "why did the upload fail with code E48213?":
        assert memory.found(query)[0] == "log213"
    assert "explained" in memory.found("cache flush failed", limit=5)


async def test_a_note_outranks_what_was_said_which_outranks_what_a_tool_printed(memory):
    text = "staging needs the vpn"
    await memory.add(session("printed", [("command", "cat x", text)]), session("said", [text]), note(text))
    assert memory.found("staging vpn") == ["", "said", "printed"]
    assert memory.found("does staging need a vpn?")[0] == ""


async def test_the_session_that_wrote_an_identifier_outranks_one_that_printed_it(memory):
    wrote = session("wrote", [("edit", "def roundInvoice(total): return total.quantize(CENT)")], time=NOW - 9 * DAY)
    await memory.add(wrote, session("printed", [("command", "pytest", "roundInvoice ok")]), note("keep roundInvoice"))
    assert memory.found("roundInvoice") == ["", "wrote", "printed"]


async def test_a_question_needs_its_quoted_phrase_only_if_anything_holds_it(varied):
    assert varied.found('which menu has "migrations were failing"?') == ["forms"]
    assert varied.found('why is the "lunch menu" rendered twice?')[0] == "accent"


async def test_a_turn_that_a_fork_copied_is_recalled_once(memory):
    first = session("first", ["the invoice rounding is wrong for yen"])
    fork = session("fork", ["try another way"], parent=Parent("first", "fork"), time=NOW)
    chunk = unpack(fork.body, Chunk)
    chunk.events[:0] = unpack(first.body, Chunk).events
    await memory.add(Draft(fork.kind, fork.subject, pack(chunk)), first)
    assert memory.found("invoice rounding") == ["first"]
    assert memory.found("what is wrong with rounding invoices?") == ["first"]
    assert memory.found("another way") == ["fork"]


async def test_questions_are_answered_without_any_model(tmp_path):
    plain = await IndexedLog.open(tmp_path)
    await plain.add(*(session(name, [text]) for name, text in SAID.items()))
    assert plain.found("why do migrations break at startup?") == ["forms"]
    await plain.close()
