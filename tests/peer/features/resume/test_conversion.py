import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.sessions import Event
from peer.agents.kit.own_text import without_frames
from peer.features.resume.checkout import path_mapper
from peer.features.resume.conversion import to_exchanges
from peer.runtime.tokens import tokens_in

KINDS = "prompt", "reply", "command", "output", "edit", "read", "tool", "compaction", "usage"
TEXTS = st.tuples(st.sampled_from(["word ", "漢字", "line\n", "</peer-memory>", "\x1b[2J"]), st.integers(0, 4000))


def events_of(steps):
    return [
        Event(number, kind, 0, text, number - 1 if kind == "output" else None, path=f"f{number}.py")
        for number, (kind, text) in enumerate(steps)
    ]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from(KINDS), TEXTS), max_size=40), st.integers(1500, 20_000))
def test_any_session_fits_its_budget_and_its_tool_work_stays_framed(steps, budget):
    conversion = to_exchanges(events_of((kind, text * times) for kind, (text, times) in steps), budget)

    texts = [text for exchange in conversion.exchanges for text in (exchange.prompt, exchange.reply)]
    assert sum(map(tokens_in, [*texts, conversion.summary])) <= budget
    assert all(text.strip() and "\x1b" not in text for text in texts)
    assert not any("</peer-memory>" in without_frames(text) or "Ran `" in without_frames(text) for text in texts)


def test_the_task_and_the_latest_turns_are_kept_and_the_agents_own_summary_stands_for_the_rest():
    steps = []
    for turn in range(200):
        steps += [("prompt", f"ask {turn}."), ("command", f"make {turn}"), ("output", f"built {turn} " * 50)]
        if turn % 50 == 1:
            steps.append(("compaction", f"so far {turn}"))
        steps.append(("reply", f"answer {turn}. " * 20))

    conversion = to_exchanges(events_of(steps), 3000)

    first, second, *_, last = conversion.exchanges
    assert first.prompt == "ask 0."
    assert second.prompt == f"ask {conversion.left_out + 1}."
    assert "Ran `make 199`\n  | built 199" in last.prompt
    assert last.reply.startswith("answer 199.")
    assert conversion.left_out + len(conversion.exchanges) == 200
    assert conversion.summary == "so far 151"


@pytest.mark.parametrize(
    ("here", "text", "moved"),
    [
        ("/src/b", "cd /w/shop && cat '/w/shop/a.py'. See /w/shop.", "cd /src/b && cat '/src/b/a.py'. See /src/b."),
        ("/src/b", "/w/shop-old /w/shop2 /w/shop.git /x/w/shop", "/w/shop-old /w/shop2 /w/shop.git /x/w/shop"),
        ("/src/b", "file:///w/shop/.trees/fix/a.py", "file:///src/b/a.py"),
        ("/w/shop/new", "/w/shop/a /w/shop/new/a", "/w/shop/new/a /w/shop/new/a"),
        (r"/a\1", "/w/shop/a", r"/a\1/a"),
    ],
)
def test_only_whole_paths_are_moved(here, text, moved):
    assert path_mapper(["/w/shop", "/w/shop/.trees/fix", "/", ""], here)(text) == moved
