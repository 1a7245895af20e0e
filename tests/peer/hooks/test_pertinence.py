"""What a prompt recalls unasked."""

import pytest

from index.search.pertinence import pertinent
from index.search.request import Request
from tests.support.memory import NOW, Memory, session

SCATTERED = [
    "The courier is late.",
    *["Nothing else stands out here."] * 4,
    "The manifest is long.",
    *["So it is."] * 4,
]
SESSIONS = {
    "asked": ["Why does the ledger export drop refunds?", ("reply", "Negative amounts were filtered out by the view.")],
    "unanswered": ["Rotate the zeppelin certificate quarterly"],
    "narrated": ["Go", ("reply", "Let me look at the warehouse barcode scanner driver.")],
    "scattered": ["Go", ("reply", " ".join([*SCATTERED, "The parcel is heavy."]))],
    "identifier": ["Go", ("reply", "`getUserProfile` caches avatars for an hour.")],
    "chinese": ["好", ("reply", "支付回调超时是因为连接池太小。")],
}


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("the ledger export seems to drop refunds again", [("asked", "Negative amounts were filtered")]),
        ("does the user profile cache avatars?", [("identifier", "for an hour")]),
        ("支付回调又超时了", [("chinese", "连接池太小")]),
        ("rotate the zeppelin certificate", []),
        ("the warehouse barcode scanner driver hangs", []),
        ("courier manifest parcel", []),
        ("export the ledger as a spreadsheet with quarterly tax columns for the auditors", []),
    ],
)
async def test_only_a_statement_or_an_answered_request_with_the_prompts_words_is_recalled(tmp_path, prompt, expected):
    memory = await Memory.open(tmp_path)
    await memory.add(*(session(name, steps) for name, steps in SESSIONS.items()))

    hits = pertinent(memory.index, Request(prompt, NOW))

    await memory.close()
    assert [hit.source.session for hit in hits] == [name for name, _ in expected]
    assert all(words in hit.snippet for hit, (_, words) in zip(hits, expected, strict=True))
