"""Taking erased text out of the index's files, and leaving the rest as it is."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import structs

from crdt.body import pack
from crdt.entry import LOCAL, PERSONAL, Draft
from crdt.erasure import SCRUB, Tombstone
from crdt.forgetting import tombstones
from crdt.items import NOTE, edit_item
from index.core.text import read_meta
from index.vectors.backfill import erase_from_graph
from index.vectors.hnsw import Graph
from tests.support.memory import note, session
from tests.support.remains import remains

WORDS = "cache build deploy walrus orders table guitar battery soup index concert mechanic".split()


def sessions(count, name="s"):
    rng = random.Random(1)
    return [session(f"{name}{n}", [" ".join(rng.sample(WORDS, 6)) for _ in range(6)]) for n in range(count)]


async def forget(memory, entry):
    await memory.add(*tombstones(memory.log, entry.header.subject, Tombstone("session", 0)))


def left_in_index(memory, word):
    return remains(SimpleNamespace(data=memory.follower.folder), word)


def segments(memory):
    return {segment["segment_id"] for segment in read_meta(memory.follower.text.folder)["segments"]}


async def test_only_the_segment_that_held_it_is_rewritten(memory):
    steps = ["quokkaberry", ("command", "quokkaberry --all", "quokkaberry: not found")]
    gone, *_ = await memory.add(session("gone", steps, project="quokkaberry"), *sessions(2000))  # no small segment
    with_gone = segments(memory)
    await memory.add(session("kept", ["marmalade"]))
    others = segments(memory) - with_gone
    await forget(memory, gone)
    assert "text index" in left_in_index(memory, "quokkaberry")

    memory.follower.purge()

    assert not left_in_index(memory, "quokkaberry")
    assert others < segments(memory)
    assert not memory.follower.committed.unpurged
    await memory.add(session("later", ["more marmalade"]))
    memory.build(memory.follower.folder)
    assert sorted(memory.found("marmalade")) == ["kept", "later"]
    assert memory.follower.text.snapshot.searcher.num_docs == 2000 * 6 + 2


async def test_a_notes_earlier_wording_goes_from_another_segment(memory):
    first, _ = await memory.add(note("quokkaberry is the word"), session("kept", ["marmalade"]))
    await memory.add(Draft(NOTE, first.header.subject, edit_item([first], 1, "another word")))
    await forget(memory, first)
    memory.follower.purge()
    assert not left_in_index(memory, "quokkaberry")
    assert memory.found("marmalade") == ["kept"]


async def test_a_withdrawal_leaves_the_local_copy_with_its_vectors(memory, monkeypatch):
    draft = session("moved", ["the mechanic replaced the battery"])
    sent, _ = await memory.add(draft, structs.replace(draft, space=LOCAL))
    monkeypatch.setattr(memory.models.embedder, "embed", lambda texts: pytest.fail("a vector was made again"))

    await memory.add(Draft(SCRUB, draft.subject, pack(None), PERSONAL, replaces=(sent.hash,)))
    memory.follower.purge()

    assert [source.space for source in memory.view().copies()] == [LOCAL]
    assert memory.follower.db.execute("SELECT count(vector) FROM vectors").fetchone() == (1,)
    assert memory.index.counts().skipped == 0


@pytest.mark.usefixtures("small_graphs_are_saved")
@pytest.mark.parametrize("is_loaded", [True, False])
@pytest.mark.parametrize("others", [3, 100])
async def test_erased_vectors_leave_the_graphs_file_and_the_others_are_still_found(memory, is_loaded, others):
    gone, *_ = await memory.add(session("gone", ["the quokkaberry password is in the vault"]), *sessions(others))
    folder = memory.follower.folder
    memory.backfill.save()
    graph = memory.backfill.graph
    query = "SELECT digest FROM passages JOIN sources ON source = id WHERE session = 'gone'"
    (digest,) = memory.follower.db.execute(query).fetchone()
    vectors = {label: graph._graph.get_items([label])[0] for label in graph.labels().tolist()}
    erased = vectors.pop(digest)

    def is_in_file():
        return any(np.float32(erased).tobytes() in path.read_bytes() for path in folder.glob("hnsw-*"))

    await forget(memory, gone)
    assert is_in_file()

    if is_loaded:
        memory.backfill.purge()
        memory.catch_up()
        memory.backfill.save()
    else:
        erase_from_graph(memory.follower.db, folder)
        memory.build(folder)
        memory.backfill.save()

    assert not is_in_file()
    saved = Graph.saved_in(folder)
    for vector in vectors.values():
        assert saved.nearest(vector, 1)[0][1] == pytest.approx(1, abs=1e-4)
