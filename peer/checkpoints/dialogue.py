"""A session as it is loaded: what the person asked and the agent answered, as curated."""

import re
from collections.abc import Iterable

from msgspec import Struct

from crdt.sessions import PROMPT, REPLY, Event
from index.reader import Index, StoredItem
from index.scope import Scope
from peer.checkpoints.records import DROP, REWRITE, Rewrite, members
from peer.recall.results import event_name

_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")


class Exchange(Struct):
    number: int
    id: str  # of its first event, so that curation stays in place while a session grows
    prompt: str
    reply: str
    dropped: bool = False
    rewritten: bool = False


def exchanges_of(events: Iterable[Event]) -> list[Exchange]:
    """Merge the messages of one speaker, leaving out slash commands and a last question that nobody answered."""
    turns: list[tuple[list[Event], list[Event]]] = []
    for event in {event.id: event for event in events if event.kind in (PROMPT, REPLY)}.values():
        if not turns or (event.kind == PROMPT and turns[-1][1]):
            turns.append(([], []))
        prompts, replies = turns[-1]
        if event.kind == PROMPT and prompts and _SLASH_COMMAND.match(prompts[-1].text):
            prompts.pop()
        (prompts if event.kind == PROMPT else replies).append(event)
    return [
        Exchange(number, event_name((prompts or replies)[0].id), _joined(prompts), _joined(replies))
        for number, (prompts, replies) in enumerate(turns, 1)
        if replies
    ]


def _joined(events: list[Event]) -> str:
    return "\n\n".join(event.text for event in events)


def curated_exchanges(index: Index, scope: Scope, session: bytes, item: StoredItem | None) -> list[Exchange]:
    exchanges = exchanges_of(event for chunk in index.chunks(session, scope) for event in chunk.events)
    if item:
        dropped, rewrites = members(item.fields, DROP, bool), members(item.fields, REWRITE, Rewrite)
        for exchange in exchanges:
            exchange.dropped = exchange.id in dropped
            if rewrite := rewrites.get(exchange.id):
                exchange.prompt = exchange.prompt if rewrite.prompt is None else rewrite.prompt
                exchange.reply = exchange.reply if rewrite.reply is None else rewrite.reply
                exchange.rewritten = True
    return exchanges


def markdown_of(exchanges: Iterable[Exchange]) -> str:
    parts = ((("User", one.prompt), ("Agent", one.reply)) for one in exchanges if not one.dropped)
    return "\n\n".join(f"**{speaker}:** {text}" for pair in parts for speaker, text in pair if text)
