import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.messages import Speaker
from peer.line.claims import STEP, Step, progress_of

ACTIONS = "claim", "release", "paused", "completed", "closed", "note", "result"
steps = st.builds(
    Step,
    time=st.integers(1, 6),
    device=st.sampled_from([b"a", b"b"]),
    action=st.sampled_from(ACTIONS),
    speaker=st.builds(Speaker, session=st.sampled_from("xy")),
    takes=st.integers(0, 3),
    reopens=st.booleans(),
)


def fields(listed):
    return {
        f"{STEP}{number}": msgspec.msgpack.decode(msgspec.msgpack.encode(step)) for number, step in enumerate(listed)
    }


@given(st.lists(steps, max_size=10), st.randoms(use_true_random=False))
@settings(derandomize=True, max_examples=100, deadline=None)
def test_every_order_of_arrival_gives_the_same_task(listed, random):
    shuffled = list(fields(listed).items())
    random.shuffle(shuffled)
    progress = progress_of(dict(shuffled) | {f"{STEP}damaged": {"time": "soon"}})
    assert progress == progress_of(fields(listed))
    assert progress.status != "active" or progress.holder
    assert not progress.holder or not progress.lost_by(progress.holder.actor)


def test_a_loser_who_pauses_or_gives_up_offline_does_not_disturb_the_winner():
    winner = Step(1, b"a", "claim")
    progress = progress_of(fields([winner, Step(2, b"b", "claim"), Step(3, b"b", "paused"), Step(4, b"b", "release")]))
    assert (progress.status, progress.holder) == ("active", winner)
