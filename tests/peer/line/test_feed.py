"""The feed gives the same events however far the index lags behind the log."""

import pytest

from crdt.body import pack
from crdt.entry import Draft, new_subject
from crdt.log import Log, wall_ms
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import Place
from index.follower import Follower
from index.models.library import Models
from index.reader import Index
from peer.line.events import Cursor, Narrator
from peer.line.feed import Audience, Feed
from tests.support.memory import DAY, NOW, Memory, session

SHOP, BANK = Place(remote="example.com/dev/shop"), Place(remote="example.com/dev/bank")
ROUTES = [(SHOP, None), (BANK, None), (BANK, SHOP), (Place(), None), (Place(), BANK)] * 4
HEARD = [str(number) for number in range(len(ROUTES)) if number % 5 in (0, 2, 3)]


@pytest.mark.parametrize("indexed", [0, 7, len(ROUTES)])
async def test_index_and_tail_meet_without_gap_or_overlap(tmp_path, indexed):
    log, now = await Log.open(tmp_path / "log.db", "laptop"), wall_ms()
    drafts = [
        Draft(BROADCAST, new_subject(), pack(Broadcast(str(number), now + number, place, to)))
        for number, (place, to) in enumerate(ROUTES)
    ]
    await log.append(drafts[:indexed])
    follower = Follower(tmp_path / "index", log.store)
    follower.catch_up()
    await log.append([Draft(BROADCAST, new_subject(), pack("damaged")), *drafts[indexed:]])
    feed = Feed(Index(follower.folder, tmp_path / "log.db", follower.text, Models()), Audience(place=SHOP))

    heard, cursor = [], Cursor(0)
    while cursor.arrival < feed.end:
        found, cursor = feed.after(cursor, 3)
        heard += [one.event.text for one in found]
    assert heard == HEARD
    assert [one.event.text for one in feed.latest(10)] == HEARD[-10:]
    follower.close()
    await log.close()


async def test_imported_history_is_passed_over_without_being_told(tmp_path, monkeypatch):
    memory, now = await Memory.open(tmp_path), wall_ms()
    times = {"old": now - DAY, "live": now - 1000, "older": now - 2 * DAY}
    await memory.log.append([session(name, [("command", f"make {name}")], time=time) for name, time in times.items()])
    feed, told, tell = Feed(memory.index, Audience()), [], Narrator.happenings
    assert [one.event.text for one in feed.latest(2)] == ["make old", "make live"]

    monkeypatch.setattr(Narrator, "happenings", lambda self, record: told.append(record) or tell(self, record))
    assert [one.event.text for one in feed.after(Cursor(0), 10)[0]] == ["make live"] and len(told) == 1
    await memory.close()


async def test_a_look_back_goes_on_past_sessions_that_called_no_tool(tmp_path):
    memory = await Memory.open(tmp_path)
    talks = [session(f"talk {number}", ["Hello"], time=NOW + number // 2) for number in range(60)]
    await memory.add(session("work", [("command", "make")]), *talks)
    assert [one.event.text for one in Feed(memory.index, Audience()).latest(1)] == ["make"]
    await memory.close()
