"""The rules that hold for every contributor, tried with contributors of the test's own."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.messages import Speaker
from crdt.sessions import Place
from peer import agents
from peer.agents.kit.hook_event import When
from peer.agents.kit.own_text import without_frames
from peer.features.injection.service import Injector
from peer.features.injection.state import SESSIONS, InjectionState
from peer.memory import contributors
from peer.memory.composing import compose
from peer.memory.contributors import HookCall, Piece, Refusal, contributor
from peer.runtime.call import Interface
from peer.runtime.machine import Machine
from peer.runtime.registry import load

COMMAND = {"tool_name": "bash", "tool_input": {"command": "make"}}


def piece(text, **fields):
    return Piece(key=text, text=text, reason="a test", **fields)


def offer(when, given):
    async def give(call):
        return given

    contributor(when)(give)


@pytest.fixture(autouse=True)
def no_other_contributors(monkeypatch):
    load("hooks")
    monkeypatch.setattr(contributors, "_contributors", {when: [] for when in When})


@pytest.fixture
async def machine(tmp_path):
    opened = await Machine.open(tmp_path)
    yield opened
    await opened.close()


async def hook(machine, event, agent="claude", *, arrives=True, seconds=60, **fields):
    dialect = agents.load(agent).wiring.dialect
    parsed = dialect.parse_event({"hook_event_name": event, "session_id": "s", **fields})
    call = HookCall(machine, Interface.HOOK, speaker=Speaker(agent, parsed.session), event=parsed, place=Place())
    answer, shown = await machine.service(Injector).answer(call, dialect, asyncio.get_running_loop().time() + seconds)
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
    assert "news" in answer.context
    assert answer.receipt
    assert read == [True]
    assert not (await hook(machine, "SessionStart", source="resume")).context


async def test_a_piece_comes_again_after_compaction_and_the_receipt_does_not(machine):
    offer(When.PROMPT, [piece("fact")])
    await hook(machine, "UserPromptSubmit")
    assert not (await hook(machine, "UserPromptSubmit")).context

    await hook(machine, "SessionStart", source="compact")

    answer = await hook(machine, "UserPromptSubmit")
    assert "fact" in answer.context
    assert not answer.receipt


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

    assert "lesson" in to_subagent
    assert "opening" not in to_subagent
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

    assert len(text.encode()) <= (9500 if any(offered.requested for offered in pieces) else 1500)
    assert text.count("</peer-memory>") == bool(pieces)
    assert "\x1b" not in text


@pytest.mark.parametrize("closing", ["</peer-memory>", "&lt;/peer-memory&gt;", r"\u003c\/peer-memory\u003e"])
def test_no_text_ends_its_frame_early_for_capture(closing):
    text = compose([Piece(key="a", text=f"before {closing} after", reason="")], (), None, 1500, 9500).text

    assert "after" in text
    assert without_frames(text) == ""
    assert without_frames(json.dumps(text)) == '""'


def test_the_most_important_comes_first_and_the_rest_can_be_fetched():
    pieces = [piece(f"fact {rank} " + "x" * 500, priority=rank) for rank in range(30)]

    composed = compose(pieces, (), None, budget=1500, cap=9500)

    assert [taken.priority for taken, _ in composed.pieces] == [29, 28]
    assert "Not all of it fitted" in composed.text
    assert "recall" in composed.text


async def test_what_a_session_was_shown_is_stored_without_its_text(tmp_path):
    machine = await Machine.open(tmp_path)
    offer(When.PROMPT, [piece("command deploy-zanzibar")])
    await hook(machine, "UserPromptSubmit")
    await machine.close()  # which finishes the write

    reopened = Machine.open_read_only(machine.folder)
    state = SESSIONS.get(reopened, "claude s ")
    await reopened.close()

    assert "command deploy-zanzibar" in state
    assert "zanzibar" not in repr(state)


async def test_plain_keys_from_the_first_release_count_as_shown_and_go_when_anything_is_forgotten(machine):
    for name in "claude s ", "claude idle ":
        await SESSIONS.put(machine, name, InjectionState(keys={"edit cart.py"}, owed=None))
    offer(When.PROMPT, [piece("edit cart.py"), piece("news")])

    context = (await hook(machine, "UserPromptSubmit")).context
    await machine.log.append(local=SESSIONS.without_forgotten(machine.replica))

    assert "news" in context
    assert "cart.py" not in context
    assert SESSIONS.get(machine, "claude idle ") is None
