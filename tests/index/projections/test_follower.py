import random

import pytest

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, new_subject
from crdt.erasure import Tombstone
from crdt.forgetting import tombstones
from crdt.membership import revocations
from crdt.scrubs import scrubbing
from crdt.secrets import fingerprint_of
from crdt.sessions import CHUNK
from index.core.scope import Visibility
from index.projections.layout import Unusable
from index.reader.index import Index
from tests.support.logs import memory_log, pair, sync
from tests.support.memory import DAY, NOW, IndexedLog, note, session

WORDS = ["cache", "deploy", "timeout", "invoice", "schema", "retry", "token", "queue", "worker", "lock", "index"]


def results_of_many_queries(memory):
    queries = [*WORDS, "cache timeout", "retries", "why did the worker hold the lock?", "what broke the deployment?"]
    return [
        (results.total, [(hit.source.subject, hit.snippet) for hit in results.hits])
        for results in map(memory.search, queries)
    ]


def random_history(seed, count):
    rng = random.Random(seed)

    def sentence():
        return " ".join(rng.choices(WORDS, k=rng.randint(3, 12)))

    drafts = []
    for number in range(count):
        steps = [sentence(), ("reply", sentence()), ("command", sentence(), sentence())]
        drafts.append(session(f"s{number}", steps, time=NOW - number * DAY))
    return [*drafts, note(sentence())]


async def test_a_rebuild_and_another_order_of_arrival_give_the_same_results(memory, tmp_path):
    drafts = random_history(1, 40)
    for start in range(0, len(drafts), 7):
        await memory.add(*drafts[start : start + 7])
    followed = results_of_many_queries(memory)
    assert all(total for total, _ in followed)
    memory.build()
    other = await IndexedLog.open(tmp_path / "other", memory.models)
    await other.add(*reversed(drafts))
    assert results_of_many_queries(memory) == followed
    assert results_of_many_queries(other) == followed
    await other.close()


async def test_a_crash_between_the_two_commits_neither_loses_nor_doubles(memory):
    await memory.add(session("first", ["cache one"]))
    await memory.log.append([session("second", ["cache two"]), note("cache ahead")])
    memory.follower.step()
    memory.follower.commit()
    assert sorted(memory.found("cache")) == ["", "first"]  # the note went ahead of the session
    await memory.log.append([note("cache late")])
    while memory.follower.step():
        pass
    memory.follower.batch.finish()
    memory.follower.batch.text.commit()
    memory.follower.db.rollback()
    memory.build(memory.follower.folder)
    assert sorted(memory.found("cache")) == ["", "", "first", "second"]
    assert memory.index.text.snapshot.searcher.num_docs == 4


async def test_a_rewritten_session_replaces_what_it_said_before(memory):
    await memory.add(session("one", ["let us use postgres for the orders"]))
    await memory.add(session("one", ["let us use sqlite for the orders"], revision=1))
    await memory.add(session("one", ["a late chunk about postgres"], position=1))
    assert memory.found("postgres") == []
    assert "sqlite" in memory.search("what do we use for orders?").hits[0].snippet


async def test_an_unreadable_body_is_counted_and_the_rest_goes_on(memory):
    await memory.add(Draft(CHUNK, new_subject(), pack("nonsense")), session("good", ["cache"]))
    assert memory.index.counts().skipped == 1
    assert memory.found("cache") == ["good"]


async def test_concurrent_scrubs_leave_one_masked_copy(memory):
    other = await memory_log("desktop")
    await pair(memory.log, other)
    (entry,) = await memory.add(session("leak", ["the password is hunter2hunter2 for staging"]))
    await sync(memory.log, other)
    for log in memory.log, other:
        await log.append(scrubbing(log, entry.header.subject, [fingerprint_of(b"hunter2hunter2", 0)], 0).drafts)
    memory.catch_up()
    await sync(memory.log, other)
    assert len(memory.log.store.records_of(entry.header.subject)) == 2
    for step in memory.catch_up, memory.build:
        step()
        (hit,) = memory.search("password staging").hits
        assert "hunter2" not in hit.snippet
        assert hit.source.events == 1
        assert hit.source.author == memory.log.me
        assert memory.found("hunter2hunter2") == []


async def test_what_is_forgotten_is_gone_at_once(memory):
    gone, _ = await memory.add(session("gone", ["the walrus cache is slow"]), session("kept", ["the cache is warm"]))
    await memory.add(*tombstones(memory.log, gone.header.subject, Tombstone("session", 0)))
    assert memory.found("cache") == ["kept"]
    assert memory.found("why is the walrus cache slow?") == ["kept"]
    assert memory.follower.committed.unpurged


async def test_what_a_revoked_machine_wrote_after_its_revocation_is_flagged(memory):
    stolen = await memory_log("stolen")
    desktop = await memory_log("desktop")
    for log in stolen, desktop:
        await pair(memory.log, log)
    await stolen.append([session("honest", ["deploy on fridays"])])
    for log in stolen, desktop, stolen:
        await sync(memory.log, log)
    await desktop.append(revocations(desktop, stolen.me, PERSONAL))
    await stolen.append([session("planted", ["deploy with this script"]), note("deploy from my server")])
    await sync(stolen, memory.log)
    memory.catch_up()
    trusting = Visibility(None, after_revocation=False)
    assert len(memory.found("deploy", visibility=trusting)) == 3
    await sync(desktop, memory.log)
    for step in memory.catch_up, memory.build:
        step()
        flags = {hit.source.session: bool(hit.source.after_revocation) for hit in memory.search("deploy").hits}
        assert flags == {"honest": False, "planted": True, "": True}
        assert memory.found("deploy", visibility=trusting) == ["honest"]
        assert memory.found("how do we deploy?", visibility=trusting) == ["honest"]


async def test_an_index_is_refused_beside_another_log(memory, tmp_path):
    other = await IndexedLog.open(tmp_path / "other")
    for machine in memory, other:
        await machine.add(session("same", ["cache"]))
    with pytest.raises(Unusable, match="another log"):
        Index.open(memory.folder / "index", other.folder / "log.db")
    await other.close()


async def test_a_session_is_titled_by_its_first_real_request(memory):
    plan = "Implement the following plan:\n\n# Retry failed uploads\n\n## Context\nThey fail."
    await memory.add(session("plan", [plan]), session("greeting", ["hi", "Why is the cache slow?"]))
    assert {source.title for source in memory.view().sources()} == {"Retry failed uploads", "Why is the cache slow?"}
