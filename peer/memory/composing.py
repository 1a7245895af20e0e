"""Composing what a hook tells an agent: the most important pieces that fit into a budget."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from index.core.ids import event_name, printed_id
from index.core.machines import Machines
from peer.agents.kit.hook_event import When
from peer.memory.contributors import Piece
from peer.runtime.times import local_time
from peer.runtime.tokens import clipped
from peer.runtime.untrusted import framed, unframeable

BUDGETS = {When.START: 2000, When.PROMPT: 2600, When.AFTER_COMPACTION: 4000}  # bytes, with the frame
TOOL_BUDGET = 1200
LEFT_OUT = "Not all of it fitted."
FETCH = "More: Peer's `recall` tool, or `peer show ID`."
SHORTEST_CUT = 300
_FIXED = len(framed(f"{LEFT_OUT} {FETCH}"))


class Composed(NamedTuple):
    text: str
    pieces: list[tuple[Piece, int]]  # each with its size


def budget_of(events: Iterable[When]) -> int:
    return sum(BUDGETS.get(when, TOOL_BUDGET) for when in events)


def _entry(piece: Piece, machines: Machines | None) -> str:
    facts = [piece.label]
    if source := piece.source:
        if source.conflict:
            facts.append("unsettled conflict between edits")
        machine = machines.name(source.author) if machines else ""
        date = f"{local_time(source.ended):%Y-%m-%d}"
        at = "" if piece.event is None else f":{event_name(piece.event)}"
        author = " on ".join(filter(None, (source.agent[:40], machine)))
        facts += [author, date, f"id {printed_id(source.subject)}{at}"]
    heading = " ".join(", ".join(filter(None, facts)).split())
    # Indented, so that no line of a text can pass for another piece's heading.
    body = piece.text.strip().replace("\n", "\n  ")
    return unframeable(f"- [{heading}] {body}" if heading else f"- {body}")


def compose(
    pieces: Iterable[Piece], seen: Container[str], machines: Machines | None, budget: int, cap: int
) -> Composed:
    """Fit the unseen pieces into `budget` bytes. One that the person asked for need only fit the agent's `cap`.

    A piece is cut only when it could never fit whole. One that is left out can come at a later event.
    """
    entries: list[str] = []
    taken: list[tuple[Piece, int]] = []
    all_fitted = True
    whole_budget = min(budget, cap) - _FIXED
    left_of_budget = whole_budget
    left_of_cap = cap - _FIXED
    for piece in _unseen(pieces, seen):
        entry = _entry(piece, machines)
        size = len(entry.encode()) + 1
        room = left_of_cap if piece.requested else min(left_of_budget, left_of_cap)
        if size > room:
            all_fitted = False
            fits_another_time = size <= whole_budget and not piece.requested
            if room < SHORTEST_CUT or fits_another_time:
                continue
            entry = clipped(entry, room - 4) + "…"
            size = room
        entries.append(entry)
        taken.append((piece, size))
        left_of_cap -= size
        if not piece.requested:
            left_of_budget -= size
    if not taken:
        return Composed("", [])
    if not all_fitted:
        entries.append(f"{LEFT_OUT} {FETCH}")
    elif any(piece.source for piece, _ in taken):
        entries.append(FETCH)
    return Composed(framed("\n".join(entries)), taken)


def _unseen(pieces: Iterable[Piece], seen: Container[str]) -> list[Piece]:
    """Return one piece for each key that the session has not been shown, the most important first."""
    by_key: dict[str, Piece] = {}
    for piece in sorted(pieces, key=lambda piece: -piece.priority):
        if piece.key not in seen and piece.text.strip():
            by_key.setdefault(piece.key, piece)
    return list(by_key.values())
