"""A session's events as plain exchanges that any agent can load, within a budget.

Tools differ between agents, so their calls become a summary. It stands framed in the person's turn, as tool results
do: in the agent's own turn it would teach the model to write such summaries instead of calling tools.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import groupby, takewhile

from crdt.sessions import COMMAND, COMPACTION, EDIT, OUTPUT, PROMPT, READ, REPLY, TOOL, Event
from index.answers import prose
from index.wording import listing, shortened
from peer.agents.kit.copies import Exchange
from peer.api.untrusted import framed, unframeable
from peer.tokens import tokens_in

MAX_EXCHANGES = 400
MAX_CALLS = 60  # of one turn, the latest
NO_PROMPT, NO_REPLY = "(The session goes on.)", "(This turn ended without a reply.)"


class Detail(IntEnum):
    GIST = 0  # the prompt, the closing reply and the files edited
    CALLS = 1  # every reply and call, and what failed
    OUTPUT = 2  # also the ends of outputs and edits


@dataclass
class Retold:
    exchanges: list[Exchange]
    left_out: int  # exchanges after the first
    summary: str  # the agent's own of what was left out, if it compacted there


@dataclass
class _Turn:
    prompt: str
    events: list[Event] = field(default_factory=list)


def ends_of(text: str, tokens: int) -> str:
    """Return a text, without its middle if it is longer than some tokens."""
    if (size := tokens_in(text)) <= tokens:
        return text
    half = max(len(text) * tokens // size // 2, 1)
    return f"{text[:half]}\n[…]\n{text[-half:]}"


def _turns(events: Sequence[Event]) -> list[_Turn]:
    turns: list[_Turn] = []
    for event in events:
        if event.kind == PROMPT:
            turns.append(_Turn(event.text))
        elif event.kind in (REPLY, COMMAND, OUTPUT, READ, EDIT, TOOL, COMPACTION):
            turns = turns or [_Turn(NO_PROMPT)]
            turns[-1].events.append(event)
    return turns


def _quoted(text: str, tokens: int, mark: str) -> Iterator[str]:
    return (f"  {mark} {line}" for line in ends_of(text.strip(), tokens).split("\n") if line.strip())


def _calls(events: Sequence[Event], detail: Detail) -> Iterator[str]:
    calls = [event for event in events if event.kind in (COMMAND, EDIT, TOOL)]
    outputs = {event.answers: event.text for event in events if event.kind == OUTPUT}
    if read := list(dict.fromkeys(event.path or "" for event in events if event.kind == READ)):
        yield f"Read {listing(read, 20)}"
    if earlier := calls[:-MAX_CALLS]:
        yield f"({len(earlier)} earlier calls are left out. {' '.join(_edited(earlier))})"
    for call in calls[-MAX_CALLS:]:
        outcome = f" (exit {call.exit})" if call.exit else " (failed)" * call.failed
        if call.kind == EDIT:
            yield f"Edited {call.path}{outcome}"
            if detail is Detail.OUTPUT and not call.failed:
                yield from (*_quoted(call.old or "", 40, "-"), *_quoted(call.text, 100, "+"))
        else:
            verb = "Ran" if call.kind == COMMAND else "Called"
            yield f"{verb} `{shortened(call.text, 300 if detail is Detail.OUTPUT else 140)}`{outcome}"
        if call.failed or detail is Detail.OUTPUT:
            yield from _quoted(outputs.get(call.id, ""), 150 if detail is Detail.OUTPUT else 50, "|")


def _edited(events: Sequence[Event]) -> list[str]:
    paths = list(dict.fromkeys(event.path or "" for event in events if event.kind == EDIT and not event.failed))
    return [f"Edited {listing(paths, 20)}."] if paths else []


def _exchange(turn: _Turn, detail: Detail, tokens: int, moved: Callable[[str], str]) -> Exchange:
    """No part takes more than `tokens`."""
    replies = "\n\n".join(event.text for event in turn.events if event.kind == REPLY)
    work = "\n".join(line for line, _ in groupby(_calls(turn.events, detail) if detail else _edited(turn.events)))
    prompt, reply, work = (
        unframeable(ends_of(moved(text), tokens))
        for text in (turn.prompt, replies if detail else prose.closing_reply(turn.events), work)
    )
    if work:
        prompt += "\n\n" + framed(f"The agent's tool calls in answer to this, in short:\n{work}")
    return Exchange(prompt or NO_PROMPT, reply or NO_REPLY)


def _cost(exchange: Exchange) -> int:
    return tokens_in(exchange.prompt) + tokens_in(exchange.reply)


def retell(events: Sequence[Event], budget: int, moved: Callable[[str], str] = str) -> Retold:
    """Keep the first exchange and as many of the latest as fit. Spend what is left on detail, the latest first."""
    turns = _turns(events)
    if not turns:
        return Retold([], 0, "")
    share, last = budget // 10, len(turns) - 1
    room, told = budget, dict[int, Exchange]()

    def take(number: int, detail: Detail, *, keep: int = 0) -> bool:
        nonlocal room
        exchange = _exchange(turns[number], detail, share * (2 if number == last else 1), moved)
        extra = _cost(exchange) - (_cost(told[number]) if number in told else 0)
        if fits := extra <= room - keep:
            told[number], room = exchange, room - extra
        return fits

    take(0, Detail.GIST, keep=-budget)
    take(last, Detail.GIST, keep=-budget)
    if not take(last, Detail.OUTPUT, keep=budget // 2):  # where the work stopped matters most
        take(last, Detail.CALLS, keep=share)
    oldest = last
    while oldest > 1 and len(told) < MAX_EXCHANGES and take(oldest - 1, Detail.GIST, keep=share):
        oldest -= 1
    dropped = turns[1:oldest]
    summaries = [event.text for turn in dropped for event in turn.events if event.kind == COMPACTION]
    summary = ends_of(moved(summaries[-1]), min(share, room)) if summaries and room > 0 else ""
    room -= tokens_in(summary)
    earlier = sorted(told, reverse=True)[1:]
    for detail in Detail.CALLS, Detail.OUTPUT:
        earlier = list(takewhile(partial(take, detail=detail), earlier))
    return Retold([told[number] for number in sorted(told)], len(dropped), summary)
