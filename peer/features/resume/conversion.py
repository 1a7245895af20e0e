"""Converts a session's events to plain exchanges that any agent can load, within a budget of tokens.

Tools differ between agents, so tool calls become a summary. The summary is framed and put in the person's turn, where
tool results go. In the agent's own turn it would teach the model to write such summaries instead of calling tools.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import partial
from itertools import groupby, takewhile

from crdt.sessions import COMMAND, COMPACTION, EDIT, OUTPUT, PROMPT, READ, REPLY, TOOL, Event
from index.core.formatting import listing, shortened
from index.extract import prose
from peer.agents.kit.transcript_writer import Exchange
from peer.runtime.tokens import tokens_in
from peer.runtime.untrusted import framed, unframeable

MAX_EXCHANGES = 400
MAX_CALLS = 60  # of one turn, the latest
NO_PROMPT = "(The session goes on.)"
NO_REPLY = "(This turn ended without a reply.)"


class Detail(IntEnum):
    SUMMARY = 0  # the prompt, the closing reply and the files edited
    CALLS = 1  # every reply and call, and what failed
    OUTPUT = 2  # also the ends of outputs and edits


@dataclass
class Conversion:
    exchanges: list[Exchange]
    left_out: int  # how many exchanges are missing after the first
    summary: str  # the agent's own summary of those, if it compacted the session there


@dataclass
class _Turn:
    prompt: str
    events: list[Event] = field(default_factory=list)


def without_middle(text: str, tokens: int) -> str:
    """Cut the middle out of a text that is longer than so many tokens."""
    size = tokens_in(text)
    if size <= tokens:
        return text
    half = max(len(text) * tokens // size // 2, 1)
    return f"{text[:half]}\n[…]\n{text[-half:]}"


def _turns(events: Sequence[Event]) -> list[_Turn]:
    turns: list[_Turn] = []
    for event in events:
        if event.kind == PROMPT:
            turns.append(_Turn(event.text))
        elif event.kind in (REPLY, COMMAND, OUTPUT, READ, EDIT, TOOL, COMPACTION):
            if not turns:
                turns.append(_Turn(NO_PROMPT))
            turns[-1].events.append(event)
    return turns


def _quoted(text: str, tokens: int, mark: str) -> Iterator[str]:
    return (f"  {mark} {line}" for line in without_middle(text.strip(), tokens).split("\n") if line.strip())


def _calls(events: Sequence[Event], detail: Detail) -> Iterator[str]:
    """Yield the lines that describe a turn's tool calls."""
    calls = [event for event in events if event.kind in (COMMAND, EDIT, TOOL)]
    outputs = {event.answers: event.text for event in events if event.kind == OUTPUT}
    if read := list(dict.fromkeys(event.path or "" for event in events if event.kind == READ)):
        yield f"Read {listing(read, 20)}"
    if earlier := calls[:-MAX_CALLS]:
        yield f"({len(earlier)} earlier calls are left out. {' '.join(_edited(earlier))})"
    for call in calls[-MAX_CALLS:]:
        outcome = _outcome(call)
        if call.kind == EDIT:
            yield f"Edited {call.path}{outcome}"
            if detail is Detail.OUTPUT and not call.failed:
                yield from (*_quoted(call.old or "", 40, "-"), *_quoted(call.text, 100, "+"))
        else:
            verb = "Ran" if call.kind == COMMAND else "Called"
            yield f"{verb} `{shortened(call.text, 300 if detail is Detail.OUTPUT else 140)}`{outcome}"
        if call.failed or detail is Detail.OUTPUT:
            yield from _quoted(outputs.get(call.id, ""), 150 if detail is Detail.OUTPUT else 50, "|")


def _outcome(call: Event) -> str:
    if call.exit:
        return f" (exit {call.exit})"
    return " (failed)" if call.failed else ""


def _edited(events: Sequence[Event]) -> list[str]:
    paths = list(dict.fromkeys(event.path or "" for event in events if event.kind == EDIT and not event.failed))
    return [f"Edited {listing(paths, 20)}."] if paths else []


def _exchange(turn: _Turn, detail: Detail, tokens: int, map_paths: Callable[[str], str]) -> Exchange:
    """Return a turn as an exchange. The prompt, the reply and the tool calls each get up to `tokens`."""

    def fitted(text: str) -> str:
        return unframeable(without_middle(map_paths(text), tokens))

    if detail is Detail.SUMMARY:
        reply = prose.closing_reply(turn.events)
        lines = _edited(turn.events)
    else:
        reply = "\n\n".join(event.text for event in turn.events if event.kind == REPLY)
        lines = [line for line, _repeats in groupby(_calls(turn.events, detail))]
    prompt = fitted(turn.prompt)
    if calls := fitted("\n".join(lines)):
        prompt += "\n\n" + framed(f"The agent's tool calls in answer to this, in short:\n{calls}")
    return Exchange(prompt or NO_PROMPT, fitted(reply) or NO_REPLY)


def _cost(exchange: Exchange) -> int:
    return tokens_in(exchange.prompt) + tokens_in(exchange.reply)


def to_exchanges(events: Sequence[Event], budget: int, map_paths: Callable[[str], str] = str) -> Conversion:
    """Keep the first exchange and as many of the latest as fit. Spend what is left on detail, the latest first."""
    turns = _turns(events)
    if not turns:
        return Conversion([], 0, "")
    last = len(turns) - 1
    share = budget // 10  # the most for one part of an exchange, and for the agent's summary
    remaining = budget
    kept: dict[int, Exchange] = {}  # by the turn's number

    def keep(number: int, detail: Detail, *, reserve: int = 0, always: bool = False) -> bool:
        """Keep a turn in this much detail if `reserve` tokens are left afterwards, and say whether it was kept."""
        nonlocal remaining
        exchange = _exchange(turns[number], detail, 2 * share if number == last else share, map_paths)
        extra = _cost(exchange)
        if number in kept:
            extra -= _cost(kept[number])
        if extra > remaining - reserve and not always:
            return False
        kept[number] = exchange
        remaining -= extra
        return True

    keep(0, Detail.SUMMARY, always=True)
    keep(last, Detail.SUMMARY, always=True)
    if not keep(last, Detail.OUTPUT, reserve=budget // 2):  # where the work stopped matters most
        keep(last, Detail.CALLS, reserve=share)
    oldest = last
    while oldest > 1 and len(kept) < MAX_EXCHANGES and keep(oldest - 1, Detail.SUMMARY, reserve=share):
        oldest -= 1

    dropped = turns[1:oldest]
    summaries = [event.text for turn in dropped for event in turn.events if event.kind == COMPACTION]
    summary = ""
    if summaries and remaining > 0:
        summary = without_middle(map_paths(summaries[-1]), min(share, remaining))
        remaining -= tokens_in(summary)

    # Each pass adds detail, going back in time until a turn does not fit. The next pass goes no further back.
    earlier = sorted(kept, reverse=True)[1:]
    for detail in Detail.CALLS, Detail.OUTPUT:
        earlier = list(takewhile(partial(keep, detail=detail), earlier))
    return Conversion([kept[number] for number in sorted(kept)], len(dropped), summary)
