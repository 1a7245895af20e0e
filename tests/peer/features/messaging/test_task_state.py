import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.messages import Speaker
from peer.features.messaging.task_state import STEP, TaskStep, task_state_of

ACTIONS = "claim", "release", "paused", "completed", "closed", "note", "result"
steps = st.builds(
    TaskStep,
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
    state = task_state_of(dict(shuffled) | {f"{STEP}damaged": {"time": "soon"}})
    assert state == task_state_of(fields(listed))
    assert state.status != "active" or state.holder
    assert not state.holder or not state.lost_by(state.holder.actor)


def test_a_loser_who_pauses_or_gives_up_offline_does_not_disturb_the_winner():
    winner = TaskStep(1, b"a", "claim")
    state = task_state_of(
        fields([winner, TaskStep(2, b"b", "claim"), TaskStep(3, b"b", "paused"), TaskStep(4, b"b", "release")])
    )
    assert (state.status, state.holder) == ("active", winner)
