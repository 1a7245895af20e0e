import random
from concurrent.futures import ThreadPoolExecutor
from itertools import count, permutations
from unittest.mock import patch

import pytest
from pycrdt import Doc, Text

from crdt import replay
from crdt.body import pack
from crdt.entry import MAX_NUMBER, Draft, new_subject, sign
from crdt.items import NOTE, bare_changes, edit_item, read_item, restated, wordings_written
from crdt.keys import DeviceKey
from crdt.replay import Replay, Update
from crdt.wordings import has_conflict, wordings_of

KEY = DeviceKey()
SUBJECT = new_subject()
CLOCK = count(1)


def entry(body, clock=None):
    return sign(KEY, Draft(NOTE, SUBJECT, body), 0, None, clock or next(CLOCK))


def edit(known, text, writer=1, **fields):
    return entry(edit_item(known, 1, text, fields, writer))


def released_document(known, writer=0):
    document = Doc(client_id=writer)
    for update in known:
        document.apply_update(update.read(Update).change)
    return document, document.get("text", type=Text)


def released_edit(known, new, writer):
    """Edit as a writer that knows only Yjs, and replaces as few characters as it can."""
    document, text = released_document(known, writer)
    state, old, new = document.get_state(), list(str(text)), list(new)
    start = 0
    while old and new and old[0] == new[0]:
        start += len(old.pop(0).encode())
        new.pop(0)
    while old and new and old[-1] == new[-1]:
        old.pop()
        new.pop()
    if old:
        del text[start : start + len("".join(old).encode())]
    if new:
        text.insert(start, "".join(new))
    return entry(pack(Update(1, document.get_update(state))))


CLEAN = [
    ("wait 30 seconds", "sleep 30 seconds", "wait 45 seconds", "sleep 45 seconds"),
    ("wait 30 seconds", "wait 60 seconds", "wait 60 seconds", "wait 60 seconds"),
    ("use the VPN", "use the office VPN", "use the office VPN", "use the office VPN"),
    ("ship on Friday", "ship on Monday", "ship on Friday only", "ship on Monday only"),
    ("one two three four", "one three four", "one two four", "one four"),
    ("超时设为三十秒然后重试", "等待设为三十秒然后重试", "超时设为三十秒然后放弃", "等待设为三十秒然后放弃"),
]
DISPUTED = [
    ("wait 30 seconds", "wait 60 seconds", "wait 45 seconds"),
    ("wait 30 seconds", "wait 60 seconds", "wait 35 seconds"),
    ("wait 30 seconds", "wait 60 seconds", "wait seconds"),
    ("use the VPN", "use the office VPN", "use the home VPN"),
    ("pin 1.5 here", "pin 2.5 here", "pin 1.7 here"),
    ("the cat sleeps", "the cats sleeps", "the bobcat sleeps"),
    ("超时设为三十秒", "超时设为六十秒", "超时设为四十五秒"),
    ("lock 🔒 it", "lock 🔑 it", "lock 🚪 it"),
]


@pytest.mark.parametrize("editors", [(edit, edit), (edit, released_edit), (released_edit, edit)])
@pytest.mark.parametrize(("base", "left", "right", "expected"), CLEAN)
def test_edits_to_different_words_merge_and_equal_ones_stand_once(editors, base, left, right, expected):
    start = [edit([], base)]
    assert read_item([*start, editors[0](start, left, 2), editors[1](start, right, 3)]).text == expected


@pytest.mark.parametrize("editors", [(edit, edit), (edit, released_edit), (released_edit, edit)])
@pytest.mark.parametrize("texts", DISPUTED + [(base, right, left) for base, left, right in DISPUTED])
def test_edits_of_the_same_words_keep_both_wordings(editors, texts):
    base, left, right = texts
    start = [edit([], base)]
    entries = [*start, editors[0](start, left, 2), editors[1](start, right, 3)]
    assert wordings_of(read_item(entries).text) == [left, right]
    assert [wording.text for wording in wordings_written(entries)] == [base, left, right]


def test_two_released_peers_conflict_too_and_mending_the_fused_word_settles_it():
    start = [edit([], "wait 30 seconds")]
    entries = [*start, released_edit(start, "wait 61 seconds", 2), released_edit(start, "wait 45 seconds", 3)]
    assert read_item(entries).text == "wait {conflict: ⟦61⟧ or ⟦45⟧} seconds"
    assert read_item([*entries, released_edit(entries, "wait 50 seconds", 2)]).text == "wait 50 seconds"


def test_a_conflict_outlasts_other_edits_and_follows_a_machine_that_edits_on():
    start = [edit([], "wait 30 seconds")]
    left = [*start, edit(start, "wait 60 seconds", 2)]
    others = [edit(start, "wait 45 seconds", 3), edit(start, "wait 50 seconds", 4)]
    entries = [*left, *others, edit(left, "sleep 61 seconds", 2)]
    assert read_item(entries).text == "sleep {conflict: ⟦61⟧ or ⟦45⟧ or ⟦50⟧} seconds"


def test_choosing_settles_a_conflict_for_released_peers_too_unless_two_choose_differently():
    start = [edit([], "wait 30 seconds")]
    entries = [*start, edit(start, "wait 60 seconds", 2), edit(start, "wait 45 seconds", 3)]
    chosen = [*entries, edit(entries, "wait 45 seconds", 2)]
    assert read_item(chosen).text == "wait 45 seconds"
    assert str(released_document(chosen)[1]) == "wait 45 seconds"
    assert has_conflict(read_item([*chosen, edit(entries, "wait 60 seconds", 3)]).text)


def test_edits_keep_their_order_when_every_clock_is_the_highest():
    entries = []
    for number in range(12):
        entries.append(entry(edit_item(entries, number, f"try {number} times", writer=number + 1), MAX_NUMBER))
    item = read_item(sorted(entries, key=lambda update: update.hash))
    assert (item.text, item.created, item.updated) == ("try 11 times", 0, 11)


@pytest.mark.parametrize("is_import_first", [False, True])
def test_a_restated_item_merges_with_its_original_and_holds_nothing_deleted(is_import_first):
    original = [edit([], "ship 🔒 on Friday only", state="draft", tag=True)]
    original.append(edit(original, "ship on Monday only", 2, state="open"))
    changes = bare_changes(original)
    bodies, _ = restated(changes, "ship on Monday only", 1)
    imported = [entry(body, 1 if is_import_first else None) for body in bodies]
    original.append(edit(original, "ship on Tuesday only", 2, state="done", tag=None))
    imported.append(edit(imported, "deploy on Monday only", 3))

    item = read_item(original + imported)

    assert (item.text, item.fields) == ("deploy on Tuesday only", {"state": "done"})
    assert str(released_document(original + imported)[1]) == item.text
    assert not any(word in b"".join(changes) for word in (b"Friday", b"draft"))


def test_a_long_history_is_not_replayed_again_by_any_thread():
    entries = [edit([], "try 0 times")]
    for number in range(1, 60):
        entries.append(edit(entries, f"try {number} times"))
    with patch.object(Replay, "_apply", autospec=True, side_effect=Replay._apply) as applied:
        with ThreadPoolExecutor() as pool:
            entries.append(pool.submit(edit, entries, "try no times").result())
        assert read_item(entries).text == "try no times"
    assert applied.call_count == 2
    assert len(entries[-1].body) < 2 * len(entries[2].body)


def test_an_edit_that_was_never_stored_leaves_no_trace():
    entries = [edit([], "try 0 times")]
    for number in range(1, 30):
        entries.append(edit(entries, f"try {number} times"))
    edit(entries, "dropped", state="dropped")
    assert read_item(entries).fields == {}


def words_in(text):
    return {word for wording in wordings_of(text) for word in wording.split()}


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_converge_and_no_word_is_lost_or_fused(seed):
    """Every word is unique, so one that no writer removed must stand whole in some wording."""
    chance = random.Random(seed)
    fresh = (f"w{number}x" for number in count())
    written = {next(fresh) for _ in range(8)}
    removed = set()
    entries = [edit([], " ".join(sorted(written)))]
    known = {writer: list(entries) for writer in (2, 3, 4)}
    for _ in range(25):
        writer = chance.choice(list(known))
        if chance.random() < 0.5:
            seen = known[writer] + known[chance.choice(list(known))]
            known[writer] = [update for update in entries if update in seen]
        text = read_item(known[writer]).text
        words = chance.choice(wordings_of(text)).split()
        start = chance.randrange(len(words) + 1)
        words[start : start + chance.randrange(3)] = [next(fresh) for _ in range(chance.randrange(3))]
        removed |= words_in(text) - set(words)
        written |= set(words)
        entries.append(edit(known[writer], " ".join(words), writer))
        known[writer].append(entries[-1])
        assert read_item(known[writer]).text == " ".join(words)

    text = read_item(entries).text

    assert written - removed <= words_in(text)
    assert words_in(text) <= written
    with patch.object(replay, "LONG_HISTORY", MAX_NUMBER):
        for order in permutations([entries[:9], entries[9:18], entries[18:]]):
            assert read_item(update for part in order for update in part).text == text
