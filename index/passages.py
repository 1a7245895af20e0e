"""Passages, the unit of search: one message, or one tool call with its output.

A passage never crosses a chunk, so chunks can be indexed in any order. Neighbours are put together when ranking.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crdt.sessions import COMMAND, COMPACTION, EDIT, OUTPUT, PROMPT, READ, REPLY, TOOL, Event

NOTE, MESSAGE = "note", "broadcast"
KINDS = PROMPT, REPLY, COMPACTION, NOTE, MESSAGE, COMMAND, OUTPUT, READ, EDIT, TOOL
CODES = {kind: code for code, kind in enumerate(KINDS)}
LAST_SAID = CODES[MESSAGE]  # up to here a passage is something said; the rest is tool work

EVENT_BITS = 24  # a body's size limit leaves room for fewer events than this numbers
MAX_ANSWER_DISTANCE = 32  # parallel calls put other events between a call and its output


class Passage(NamedTuple):
    at: int  # where its text lies in the log
    key: int  # the same for every copy of it
    kind: str
    time: int
    position: int  # in its session, counted in events
    text: str
    output: str = ""


def locator(arrival: int, event: int = 0) -> int:
    return arrival << EVENT_BITS | event


def located(at: int) -> tuple[int, int]:
    return divmod(at, 1 << EVENT_BITS)


def text_of(event: Event) -> str:
    if event.path is None and event.old is None:
        return event.text
    return "\n".join(part for part in (event.path, event.text, event.old) if part)


def passages_of(events: Sequence[Event], arrival: int, position: int) -> Iterator[Passage]:
    calls: dict[int, int] = {}
    outputs: dict[int, int] = {}
    for number, event in enumerate(events):
        if event.answers is None:
            calls[event.id] = number
        elif (call := calls.pop(event.answers, None)) is not None and number - call <= MAX_ANSWER_DISTANCE:
            outputs[call] = number
    joined = set(outputs.values())
    for number, event in enumerate(events):
        if event.kind in CODES and number not in joined:
            text, output = text_of(event), events[outputs[number]].text if number in outputs else ""
            if text or output:
                key = event.id if event.answers is None else event.answers
                yield Passage(locator(arrival, number), key, event.kind, event.time, position + number, text, output)
