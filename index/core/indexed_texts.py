"""The texts in which keywords are searched: one message or note, or one tool call with its output.

A text never crosses a chunk, so chunks can be indexed in any order.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crdt.sessions import COMMAND, COMPACTION, EDIT, OUTPUT, PROMPT, READ, REPLY, TOOL, Event

NOTE, MESSAGE = "note", "broadcast"
KINDS = PROMPT, REPLY, COMPACTION, NOTE, MESSAGE, COMMAND, OUTPUT, READ, EDIT, TOOL
CODES = {kind: code for code, kind in enumerate(KINDS)}
DIALOGUE = frozenset({PROMPT, REPLY, COMPACTION, NOTE, MESSAGE})  # the other kinds are tool calls and their output

EVENT_BITS = 24  # enough to number all the events that fit in a body
MAX_ANSWER_DISTANCE = 32  # parallel calls put other events between a call and its output


class IndexedText(NamedTuple):
    at: int  # its locator, which says where its text lies in the log
    key: int  # the same for every copy of it
    kind: str
    time: int
    position: int  # in its session, counted in events
    text: str
    output: str = ""


def locator(arrival: int, event: int = 0) -> int:
    """Pack an entry's arrival number and an event's number within that entry into one integer."""
    return arrival << EVENT_BITS | event


def located(at: int) -> tuple[int, int]:
    """Return the arrival number and the event number that a locator holds."""
    return divmod(at, 1 << EVENT_BITS)


def text_of(event: Event) -> str:
    """Return an event's searchable text, which includes a file's path and the text that an edit replaced."""
    if event.path is None and event.old is None:
        return event.text
    return "\n".join(part for part in (event.path, event.text, event.old) if part)


def _outputs_by_call(events: Sequence[Event]) -> dict[int, int]:
    """Return the number of each call's output by the call's number, where the two are close together."""
    calls: dict[int, int] = {}
    outputs = {}
    for number, event in enumerate(events):
        if event.answers is None:
            calls[event.id] = number
            continue
        call = calls.pop(event.answers, None)
        if call is not None and number - call <= MAX_ANSWER_DISTANCE:
            outputs[call] = number
    return outputs


def indexed_texts(events: Sequence[Event], arrival: int, position: int) -> Iterator[IndexedText]:
    """Yield a chunk's texts. `position` is that of its first event in the session."""
    outputs = _outputs_by_call(events)
    joined_to_calls = set(outputs.values())
    for number, event in enumerate(events):
        if event.kind not in CODES or number in joined_to_calls:
            continue
        text = text_of(event)
        output = events[outputs[number]].text if number in outputs else ""
        if text or output:
            key = event.id if event.answers is None else event.answers
            yield IndexedText(locator(arrival, number), key, event.kind, event.time, position + number, text, output)
