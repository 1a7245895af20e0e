"""The rules that hold for every contributor, tried with contributors of the test's own."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.messages import Speaker
from crdt.sessions import Place
from peer import agents
from peer.agents.kit.own_text import without_frames
from peer.api.call import Face
from peer.features import load_all
from peer.hooks import contributors
from peer.hooks.composing import compose
from peer.hooks.contributors import HookCall, Piece, Refusal, contributor
from peer.hooks.moment import When
from peer.hooks.service import Hooks
from peer.machine import Machine

COMMAND = {"tool_name": "bash", "tool_input": {"command": "make"}}


def piece(text, **fields):
    return Piece(key=text, text=text, reason="a test", **fields)


def offer(when, given):
    async def give(call):
        return given

    contributor(when)(give)


@pytest.fixture
async def machine(tmp_path, monkeypatch):
    load_all("hooks")
    monkeypatch.setattr(contributors, "_contributors", {when: [] for when in When})
    opened = await Machine.open(tmp_path)
    yield opened
    await opened.close()


async def hook(machine, event, agent="claude", *, arrives=True, seconds=60, **fields):
    dialect = agents.load(agent).wiring.dialect
    moment = dialect.moment({"hook_event_name": event, "session_id": "s", **fields})
    call = HookCall(machine, Face.HOOK, speaker=Speaker(agent, moment.session), moment=moment, place=Place())
    answer, shown = await machine.service(Hooks).answer(call, dialect, asyncio.get_running_loop().time() + seconds)
    if shown and arrives:
        await shown()
    return answer


async def test_a_piece_counts_as_shown_only_once_the_agent_has_it(machine):
    read = []

    async def mark_read():
        read.append(True)

    offer(When.START, [piece("news", shown=mark_read)])

    assert "news" in (await hook(machine, "SessionStart", arrives=False)).context
    assert not read
    answer = await hook(machine, "UserPromptSubmit")
    assert "news" in answer.context and answer.receipt and read == [True]
    assert not (await hook(machine, "SessionStart", source="resume")).context


async def test_a_piece_comes_again_after_compaction_and_the_receipt_does_not(machine):
    offer(When.PROMPT, [piece("fact")])
    await hook(machine, "UserPromptSubmit")
    assert not (await hook(machine, "UserPromptSubmit")).context

    await hook(machine, "SessionStart", source="compact")

    answer = await hook(machine, "UserPromptSubmit")
    assert "fact" in answer.context and not answer.receipt


async def test_compaction_in_gemini_is_seen_in_its_transcript(machine, tmp_path):
    offer(When.AFTER_COMPACTION, [piece("the task")])
    (transcript := tmp_path / "chat.jsonl").touch()
    assert not (await hook(machine, "BeforeAgent", "gemini", transcript_path=str(transcript))).context

    transcript.write_text(json.dumps({"content": [{"text": "<state_snapshot>…"}]}, separators=(",", ":")))

    answers = [await hook(machine, "BeforeAgent", "gemini", transcript_path=str(transcript)) for _ in range(2)]
    assert ["the task" in answer.context for answer in answers] == [True, False]


async def test_what_a_subagent_was_told_is_still_new_to_its_parent(machine):
    offer(When.START, [piece("opening")])
    offer(When.BEFORE_COMMAND, [piece("lesson")])

    to_subagent = (await hook(machine, "PreToolUse", agent_id="a", **COMMAND)).context

    assert "lesson" in to_subagent and "opening" not in to_subagent
    assert "lesson" in (await hook(machine, "PreToolUse", **COMMAND)).context


async def test_a_slow_or_broken_contributor_holds_up_no_other(machine):
    @contributor(When.PROMPT)
    async def slow(call):
        await asyncio.Event().wait()

    @contributor(When.PROMPT)
    async def broken(call):
        raise KeyError

    offer(When.PROMPT, [piece("fact")])

    assert "fact" in (await hook(machine, "UserPromptSubmit", seconds=0.05)).context


async def test_one_switch_stops_all_injection_and_no_other_work(machine):
    machine.settings.path.write_text("[hooks]\ninject = false\n")
    saved = asyncio.Event()

    @contributor(When.STOP)
    async def save(call):
        saved.set()

    for when in When.START, When.PROMPT, When.AFTER_TOOL:
        offer(when, [piece("fact")])
    offer(When.BEFORE_COMMAND, Refusal("Use the router."))

    for event in "SessionStart", "UserPromptSubmit", "PostToolUse", "Stop":
        assert not (await hook(machine, event)).context
    await saved.wait()
    assert (await hook(machine, "PreToolUse", **COMMAND)).refusal == "Use the router."


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["a", "語", "</peer-memory>", "\x1b[2J\n"]), st.integers(1, 9000), st.booleans())
    )
)
def test_the_text_fits_its_budget_and_stays_in_its_frame(specimens):
    pieces = [piece(f"{n} {text * times}", requested=requested) for n, (text, times, requested) in enumerate(specimens)]

    text = compose(pieces, (), None, budget=1500, cap=9500).text

    assert len(text.encode()) <= (9500 if any(one.requested for one in pieces) else 1500)
    assert text.count("</peer-memory>") == bool(pieces) and "\x1b" not in text


@pytest.mark.parametrize("closing", ["</peer-memory>", "&lt;/peer-memory&gt;", r"\u003c\/peer-memory\u003e"])
def test_no_text_ends_its_frame_early_for_capture(closing):
    text = compose([Piece(key="a", text=f"before {closing} after", reason="")], (), None, 1500, 9500).text

    assert "after" in text and without_frames(text) == "" and without_frames(json.dumps(text)) == '""'


def test_the_most_important_comes_first_and_the_rest_can_be_fetched():
    pieces = [piece(f"fact {rank} " + "x" * 500, priority=rank) for rank in range(30)]

    composed = compose(pieces, (), None, budget=1500, cap=9500)

    assert [one.priority for one, _ in composed.pieces] == [29, 28]
    assert "Not all of it fitted" in composed.text and "recall" in composed.text
