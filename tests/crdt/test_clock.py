import pytest

from crdt.clock import DAY_MS, wall_ms
from crdt.entry import MAX_NUMBER, Draft, new_subject
from crdt.items import NOTE, edit_item
from crdt.log import Log
from tests.support.logs import memory_log, pair, sync


async def write(log, subject=None):
    (entry,) = await log.append([Draft(NOTE, subject or new_subject(), edit_item([], 1, "text"))])
    return entry.header.clock


@pytest.mark.parametrize("wrong_time", [wall_ms() + 3650 * DAY_MS, MAX_NUMBER], ids=["ten years", "the maximum"])
async def test_an_entry_dated_far_ahead_moves_only_its_own_subject(wrong_time):
    wrong, right = await memory_log("wrong", lambda: wrong_time), await memory_log("right", wall_ms)
    await pair(wrong, right)
    subject = new_subject()
    ahead = await write(wrong, subject)
    await sync(wrong, right)

    for log in right, Log(right.db, right.store):
        first, follower, second = await write(log), await write(log, subject), await write(log)
        assert first < second < (wall_ms() + DAY_MS) << 16
        assert follower > ahead or follower == MAX_NUMBER


async def test_an_answer_follows_what_a_slightly_fast_machine_wrote():
    fast, right = await memory_log("fast", lambda: wall_ms() + DAY_MS // 2), await memory_log("right", wall_ms)
    await pair(fast, right)
    question = await write(fast)
    await sync(fast, right)
    assert await write(right) > question
