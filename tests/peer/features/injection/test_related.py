"""What a prompt recalls unasked."""

import pytest

from crdt.sessions import Place
from index.answers.related import Situation, related
from index.core.scope import Scope
from tests.support.memory import DAY, NOW, IndexedLog, note, session

SCATTERED = [
    "The courier is late.",
    *["Nothing else stands out here."] * 30,
    "The manifest is long.",
    *["So it is."] * 90,
]
SESSIONS = {
    "asked": ["Why does the ledger export drop refunds?", ("reply", "Negative amounts were filtered out by the view.")],
    "unanswered": ["Rotate the zeppelin certificate quarterly"],
    "narrated": ["Go", ("reply", "Let me look at the warehouse barcode scanner driver.")],
    "scattered": ["Go", ("reply", " ".join([*SCATTERED, "The parcel is heavy."]))],
    "identifier": ["Go", ("reply", "`getUserProfile` caches avatars for an hour.")],
    "chinese": ["好", ("reply", "支付回调超时是因为连接池太小。")],
}


def quoted(hit):
    return "\n".join(passage.text for passage in hit.passages)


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
    memory = await IndexedLog.open(tmp_path)
    await memory.add(*(session(name, steps) for name, steps in SESSIONS.items()))

    hits = related(memory.view(), Situation(prompt, NOW, Scope()))

    await memory.close()
    assert [hit.source.session for hit in hits] == [name for name, _ in expected]
    assert all(words in quoted(hit) for hit, (_, words) in zip(hits, expected, strict=True))


CAUSE = "The payment webhook timed out because the connection pool allowed only five connections. I raised it to 40."
OTHER_WORK = "Rename the invoice columns", "Draw the onboarding diagram", "Upgrade the linter", "Translate the footer"


@pytest.fixture
async def shop(tmp_path, default_models):
    memory = await IndexedLog.open(tmp_path, default_models)
    await memory.add(*(session(task, [task, ("reply", f"{task}: that is finished.")]) for task in OTHER_WORK))
    yield memory
    await memory.close()


def webhook_session(name, **fields):
    return session(name, [f"The payment webhook keeps timing out under load ({name})", ("reply", CAUSE)], **fields)


def recalled(memory, prompt, branch=""):
    return related(memory.view(), Situation(prompt, NOW, Scope(), branch))


async def test_a_prompt_in_other_words_recalls_the_session_with_its_answer(shop):
    await shop.add(webhook_session("solved", time=NOW - DAY // 4))
    (hit,) = recalled(shop, "Payment callbacks hang again when traffic is heavy, and the webhook gives up")
    assert hit.source.session == "solved"
    assert CAUSE in quoted(hit)
    for prompt in "yes, commit and push", "Add a dark theme to the settings page":
        assert recalled(shop, prompt) == []


async def test_of_like_sessions_that_of_this_branch_or_else_the_latest_comes_first(shop):
    on_branch = webhook_session("a", time=NOW - 3 * DAY, place=Place("/src/shop", branch="fix/webhook"))
    await shop.add(on_branch, webhook_session("b", time=NOW - DAY), webhook_session("c", time=NOW - 30 * DAY))
    prompt = "the payment webhook is timing out again"
    assert recalled(shop, prompt, "fix/webhook")[0].source.session == "a"
    assert recalled(shop, prompt)[0].source.session == "b"


async def test_a_note_is_recalled_by_its_meaning(shop):
    await shop.add(note("The staging server can be reached only through the VPN."))
    assert [hit.source.kind for hit in recalled(shop, "I cannot connect to staging from home")] == ["note"]
