"""A session as it is loaded: what the person asked and the agent answered, as curated."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from crdt.sessions import PROMPT, REPLY, Event, conversation
from index.core.ids import event_name
from peer.features.checkpoints.records import DROP, REWRITE, Rewrite, members
from peer.memory.view import StoredItem, View

_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")


class NumberedExchange(Struct):
    """What the person asked, and what the agent answered."""

    number: int
    id: str  # of its first event, so that curation stays in place while a session grows
    prompt: str
    reply: str
    dropped: bool = False
    rewritten: bool = False


class _Turn(NamedTuple):
    prompts: list[Event]
    replies: list[Event]


def exchanges_of(events: Iterable[Event]) -> list[NumberedExchange]:
    """Group prompts and replies into exchanges.

    A slash command that got no reply is left out, and so is a last prompt that got none.
    """
    turns: list[_Turn] = []
    by_id = {event.id: event for event in events if event.kind in (PROMPT, REPLY)}
    for event in by_id.values():
        if not turns or (event.kind == PROMPT and turns[-1].replies):
            turns.append(_Turn([], []))
        prompts, replies = turns[-1]
        if event.kind == REPLY:
            replies.append(event)
            continue
        if prompts and _SLASH_COMMAND.match(prompts[-1].text):
            prompts.pop()
        prompts.append(event)
    return [
        NumberedExchange(number, event_name((prompts or replies)[0].id), _joined(prompts), _joined(replies))
        for number, (prompts, replies) in enumerate(turns, 1)
        if replies
    ]


def _joined(events: list[Event]) -> str:
    return "\n\n".join(event.text for event in events)


def curated_exchanges(view: View, session: bytes, curation: StoredItem | None) -> list[NumberedExchange]:
    """Return a session's exchanges, with the rewrites applied and the dropped ones marked."""
    exchanges = exchanges_of(conversation(view.chunks(session)))
    if not curation:
        return exchanges
    dropped = members(curation.fields, DROP, bool)
    rewrites = members(curation.fields, REWRITE, Rewrite)
    for exchange in exchanges:
        exchange.dropped = exchange.id in dropped
        if rewrite := rewrites.get(exchange.id):
            exchange.rewritten = True
            if rewrite.prompt is not None:
                exchange.prompt = rewrite.prompt
            if rewrite.reply is not None:
                exchange.reply = rewrite.reply
    return exchanges


def markdown_of(exchanges: Iterable[NumberedExchange]) -> str:
    """Return the exchanges that were not dropped, as they are loaded."""
    paragraphs = []
    for exchange in exchanges:
        if exchange.dropped:
            continue
        if exchange.prompt:
            paragraphs.append(f"**User:** {exchange.prompt}")
        if exchange.reply:
            paragraphs.append(f"**Agent:** {exchange.reply}")
    return "\n\n".join(paragraphs)
