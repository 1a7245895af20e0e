"""The feed gives the same events however far the index lags behind the log."""

import pytest

from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import Draft, new_subject
from crdt.log import Log
from crdt.messages import BROADCAST, Broadcast
from crdt.sessions import Place
from index.core.scope import UNRESTRICTED
from index.models.library import Models
from index.projections.follower import Follower
from index.reader.index import Index
from index.reader.view import IndexView
from peer.features.messaging.events import EventBuilder, FeedCursor
from peer.features.messaging.feed import Feed, FeedFilter
from tests.support.memory import DAY, NOW, IndexedLog, session

SHOP, BANK = Place(remote="example.com/dev/shop"), Place(remote="example.com/dev/bank")
ROUTES = [(SHOP, None), (BANK, None), (BANK, SHOP), (Place(), None), (Place(), BANK)] * 4
FOR_SHOP = [str(number) for number in range(len(ROUTES)) if number % 5 in (0, 2, 3)]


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
    index = Index(follower.folder, tmp_path / "log.db", follower.text, Models())
    feed = Feed(IndexView(index, UNRESTRICTED), FeedFilter(place=SHOP))

    received, cursor = [], FeedCursor(0)
    while cursor.arrival < feed.end:
        page, cursor = feed.after(cursor, 3)
        received += [item.event.text for item in page]
    assert received == FOR_SHOP
    assert [item.event.text for item in feed.latest(10)] == FOR_SHOP[-10:]
    follower.close()
    await log.close()


async def test_imported_history_is_skipped_without_building_its_events(tmp_path, monkeypatch):
    memory, now = await IndexedLog.open(tmp_path), wall_ms()
    times = {"old": now - DAY, "live": now - 1000, "older": now - 2 * DAY}
    await memory.log.append([session(name, [("command", f"make {name}")], time=time) for name, time in times.items()])
    feed = Feed(memory.view(), FeedFilter())
    assert [item.event.text for item in feed.latest(2)] == ["make old", "make live"]

    built, items_of = [], EventBuilder.items_of
    monkeypatch.setattr(EventBuilder, "items_of", lambda self, logged: built.append(logged) or items_of(self, logged))
    assert [item.event.text for item in feed.after(FeedCursor(0), 10)[0]] == ["make live"]
    assert len(built) == 1
    await memory.close()


async def test_a_look_back_goes_on_past_sessions_that_called_no_tool(tmp_path):
    memory = await IndexedLog.open(tmp_path)
    talks = [session(f"talk {number}", ["Hello"], time=NOW + number // 2) for number in range(60)]
    await memory.add(session("work", [("command", "make")]), *talks)
    assert [item.event.text for item in Feed(memory.view(), FeedFilter()).latest(1)] == ["make"]
    await memory.close()
