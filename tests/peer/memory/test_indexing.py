import asyncio
import sqlite3
from queue import SimpleQueue

import pytest

from crdt.errors import PeerError
from crdt.log import Log
from crdt.sessions import CHUNK
from index.core.scope import Scope
from index.models.library import Models
from index.projections.follower import Follower
from peer.memory.indexing.messages import Commit, Committed, Rebuild, Stop
from peer.memory.indexing.service import Indexing
from peer.memory.indexing.worker import Worker
from peer.memory.view import Memory
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from tests.support.memory import note, session


@pytest.fixture
async def log(tmp_path, monkeypatch):
    """Give a log of twenty sessions and then a note, which a worker applies one entry at a time."""
    monkeypatch.setattr("index.projections.follower.STEP_BYTES", 1)
    monkeypatch.setattr("peer.memory.indexing.worker.MAX_COMMIT_DELAY", 3600)
    log = await Log.open(tmp_path / "log.db", "laptop")
    await log.append([session(f"s{number}", ["tune the garbage collector"]) for number in range(20)])
    await log.append([note("Staging needs the VPN")])
    yield log
    await log.close()


def commits_until(folder, is_done, *first_requests):
    """Run a worker on this thread, ask it to stop at the first commit that `is_done`, and return its commits."""
    requests = SimpleQueue()
    commits = []
    for request in first_requests:
        requests.put(request)

    def report(message):
        if isinstance(message, Committed):
            commits.append(message)
            if is_done(message):
                requests.put(Stop())

    Worker(folder / "index", folder / "log.db", Models(), requests, report).run()
    return commits


async def test_a_note_is_committed_before_an_import_which_is_committed_once(log, tmp_path):
    last = log.store.last_arrival()
    commits = commits_until(tmp_path, lambda commit: commit.position.arrival == last)
    assert next(commit.position for commit in commits if commit.position.ahead == last).arrival == 0
    assert {commit.position.arrival for commit in commits} == {0, last}


async def test_an_awaited_entry_is_committed_in_the_middle_of_an_import(log, tmp_path):
    last = log.store.last_arrival()
    commits = commits_until(tmp_path, lambda commit: commit.position.arrival == last, Commit(last - 10))
    assert {commit.position.arrival for commit in commits} == {0, last - 10, last}


async def test_a_worker_with_nothing_to_apply_still_rebuilds_and_stops(log, tmp_path):
    last = log.store.last_arrival()
    commits_until(tmp_path, lambda commit: commit.position.arrival == last)
    commits = commits_until(tmp_path, lambda commit: commit.rebuilt == 7, Rebuild(7))
    assert commits[-1].position.arrival == last
    assert not commits[0].index.folder.exists()


async def test_a_failure_reaches_the_caller_and_the_next_request_starts_a_new_worker(tmp_path, monkeypatch):
    def fail(_follower):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setenv("PEER_MODEL", "none")
    monkeypatch.setattr("peer.runtime.registry.services", lambda: [Indexing])
    monkeypatch.setattr("peer.runtime.machine.RESTART_SECONDS", [3600])
    machine = await Machine.open(tmp_path)
    try:
        machine.start()
        indexing = machine.service(Indexing)
        first = await indexing.caught_up()
        with monkeypatch.context() as patch:
            patch.setattr(Follower, "commit", fail)
            await machine.log.append([session("one", ["tune the garbage collector"])])
            with pytest.raises(PeerError, match="disk is full"):
                await indexing.caught_up()
        rebuilt = await indexing.rebuild()
        assert rebuilt.folder != first.folder
        assert rebuilt.db.execute("SELECT session FROM sources").fetchall() == [("one",)]
    finally:
        await machine.close()


async def test_the_first_read_waits_for_an_index_that_is_built_anew(log, tmp_path):
    machine = Machine(tmp_path, log)
    following = machine.spawn(machine.service(Indexing).run())

    sessions = await Memory(Call(machine)).read(lambda view: view.sources(Scope(kinds=[CHUNK])))

    following.cancel()
    await asyncio.wait([following])
    assert len(sessions) == 20
