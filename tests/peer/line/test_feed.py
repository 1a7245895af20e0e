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
from peer.line.events import Cursor
from peer.line.feed import Audience, Feed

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
