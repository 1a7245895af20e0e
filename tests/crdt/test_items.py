import gc
import random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycrdt import Doc, Map, Text

from crdt.body import pack
from crdt.entry import Draft, new_subject, sign
from crdt.items import NOTE, edit_item, member_fields, read_item
from crdt.keys import DeviceKey
from crdt.replay import Update, replayed
from crdt.wordings import wordings_of
from tests.support.logs import memory_log, pair, sync

KEY = DeviceKey()
SUBJECT = new_subject()


def entry(body, clock=1):
    return sign(KEY, Draft(NOTE, SUBJECT, body), 0, None, clock)


def test_offline_edits_both_survive_in_any_order():
    base = entry(edit_item([], 1, "Staging needs the VPN 🔒 and a key", writer=1))
    left = entry(edit_item([base], 2, "Staging needs the office VPN 🔒 and a key", member_fields("tag", "a"), 2), 2)
    right = entry(edit_item([base], 3, "Staging needs the VPN 🔒 and a 鍵", member_fields("tag", "b"), 3), 2)
    for order in [base, left, right], [right, left, base, left]:
        item = read_item(order)
        assert item.text == "Staging needs the office VPN 🔒 and a 鍵"
        assert item.members("tag") == ["a", "b"]


async def test_a_later_edit_beats_the_one_it_saw_whatever_the_clocks_say():
    years_ahead = await memory_log("ahead", lambda: 4 * 10**12)
    stuck = await memory_log("stuck", lambda: 10**12)
    await pair(years_ahead, stuck)
    for writer, (log, state) in enumerate([(years_ahead, "open"), (stuck, "paused"), (stuck, "closed")]):
        seen = [record.entry for record in log.store.records_of(SUBJECT)]
        await log.append([Draft(NOTE, SUBJECT, edit_item(seen, log.now(), fields={"state": state}, writer=9 - writer))])
        await sync(years_ahead, stuck)
        for reader in years_ahead, stuck:
            assert read_item(record.entry for record in reader.store.records_of(SUBJECT)).fields == {"state": state}


def test_many_edits_by_one_process_add_one_writer():
    entries = []
    doc = Doc()
    for number in range(200):
        entries.append(entry(edit_item(entries, number, fields={"count": number}), number))
        doc.apply_update(entries[-1].read(Update).change)
    assert doc.get_state()[0] == 1  # a state vector begins with its number of writers


def test_an_update_waits_for_the_one_before_it():
    base = entry(edit_item([], 1, "one"))
    later = entry(edit_item([base], 2, "one two"), 2)
    assert read_item([later]).text == ""
    assert read_item([later, base]).text == "one two"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(), max_size=5))
def test_any_text_can_become_any_other(versions):
    entries = []
    for clock, text in enumerate(versions):
        entries.append(entry(edit_item(entries, clock, text), clock))
        assert read_item(entries).text == text


@settings(derandomize=True, deadline=None)
@given(st.binary(min_size=1, max_size=60))
def test_a_malformed_update_leaves_the_item_readable(garbage):
    base = entry(edit_item([], 1, fields={"count": 2**60}, writer=2**31))
    assert read_item([base, entry(pack(Update(2, garbage)), 2)]).fields["count"] == 2**60


def test_no_document_is_left_for_another_thread_to_free():
    gc.collect()
    gc.disable()
    kept = [alive for alive in gc.get_objects() if isinstance(alive, Doc)]  # those of long histories
    try:
        read_item([entry(edit_item([], 1, "text", {"state": "open"}))])
        assert [alive for alive in gc.get_objects() if isinstance(alive, Doc) and alive not in kept] == []
    finally:
        gc.enable()


MILLIONS = b"\xff\xff\xff\x7f"  # a count of 268 million, as Yjs encodes it
FIELD = b"\x01\x01\x01\x00\x28\x01\x06fields\x01k"  # the start of an update that sets the field "k"


@pytest.mark.parametrize(
    "change",
    [
        MILLIONS,
        b"\x01" + MILLIONS + b"\x01\x00",
        b"\x00\x01\x01" + MILLIONS,
        FIELD + MILLIONS,
        FIELD + b"\x01" + b"\x75\x01" * 200_000 + b"\x7e\x00",
        b"\x01\x01\x01\x00\x04\x01\x04text\x02\xff\xff\x00",
        b"\x01\x02\x03\x00\x04\x01\x04text\x03abc\xc4\x03\x03\x03\x03\x02ab\x00",
        b"\x01\x02\x03\x00\x04\x01\x04text\x04\xf0\x9f\x94\x92\x84\x03\x00\x01a\x00",
    ],
    ids=["writers", "structs", "deletions", "values", "nesting", "not UTF-8", "follows itself", "splits a character"],
)
def test_an_update_that_would_exhaust_or_crash_native_code_never_reaches_it(change):
    with patch.object(Doc, "apply_update") as native:
        assert read_item([entry(pack(Update(0, change)))]).skipped == 1
    native.assert_not_called()


@pytest.mark.parametrize("seed", range(10))
def test_validation_changes_nothing_that_honest_writers_do(seed):
    chance = random.Random(seed)
    seen_by = {1: [], 2: [], 3: []}
    entries = []
    for clock in range(30):
        writer = chance.choice([1, 2, 3])
        known = seen_by[writer]
        if chance.random() < 0.4:
            known += [update for update in seen_by[chance.choice([1, 2, 3])] if update not in known]
        words = wordings_of(read_item(known).text)[0].split()
        words[chance.randrange(6) : chance.randrange(6)] = chance.choices(["a", "🔒🔒", "鍵", "é🔒x"], k=clock % 3)
        fields = {name: chance.choice([None, clock]) for name in chance.sample("abc", chance.randrange(3))}
        edit = entry(edit_item(known, clock, " ".join(words), fields, writer), clock)
        known.append(edit)
        entries.append(edit)
    unvalidated = Doc()
    for edit in entries:
        unvalidated.apply_update(edit.read(Update).change)

    item = read_item(entries)

    with replayed(entries) as replay:
        assert replay.document.text() == str(unvalidated.get("text", type=Text))
    # MessagePack encodes a small number as the one byte of that value.
    assert item.fields == {name: value[0] for name, value in unvalidated.get("fields", type=Map).items()}
    assert item.skipped == 0


def test_an_edit_counts_without_an_unrelated_one_that_its_writer_had_seen():
    left_out = [entry(edit_item([], 1, fields={"theirs": 1}, writer=1))]
    left_out.append(entry(edit_item(left_out, 2, fields={"theirs": 2}, writer=1), 2))
    assert read_item([entry(edit_item(left_out, 3, fields={"mine": 3}, writer=2), 3)]).fields == {"mine": 3}
