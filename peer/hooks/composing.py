"""Fitting pieces into a budget, the most important first."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from index.machines import Machines
from index.reader import printed_id
from peer.api.pages import clipped
from peer.api.untrusted import framed, unframeable
from peer.hooks.contributors import Piece
from peer.hooks.moment import When
from peer.times import moment

BUDGETS = {When.START: 2000, When.PROMPT: 1500, When.AFTER_COMPACTION: 4000}  # bytes, with the frame
TOOL_BUDGET = 1200
LEFT_OUT = "Not all of it fitted."
FETCH = "More: Peer's `recall` tool, or `peer show ID`."
SHORTEST_CUT = 300
_FIXED = len(framed(f"{LEFT_OUT} {FETCH}"))


class Composed(NamedTuple):
    text: str
    pieces: list[tuple[Piece, int]]  # each with its size


def budget_of(moments: Iterable[When]) -> int:
    return sum(BUDGETS.get(when, TOOL_BUDGET) for when in moments)


def _entry(piece: Piece, machines: Machines | None) -> str:
    facts = [piece.label]
    if source := piece.source:
        machine = machines.name(source.author) if machines else ""
        date = f"{moment(source.ended):%Y-%m-%d}"
        facts += [" on ".join(filter(None, (source.agent[:40], machine))), date, f"id {printed_id(source.subject)}"]
    heading = " ".join(", ".join(filter(None, facts)).split())
    # Indented, so that no line of a text can pass for another piece's heading.
    body = piece.text.strip().replace("\n", "\n  ")
    return unframeable(f"- [{heading}] {body}" if heading else f"- {body}")


def compose(
    pieces: Iterable[Piece], seen: Container[str], machines: Machines | None, budget: int, cap: int
) -> Composed:
    """A piece is cut only when it could never fit whole. One that is left out can come at a later moment."""
    fresh: dict[str, Piece] = {}
    for piece in sorted(pieces, key=lambda piece: -piece.priority):
        if piece.key not in seen and piece.text.strip():
            fresh.setdefault(piece.key, piece)
    entries, taken, whole = [], [], True
    budgeted, capped = min(budget, cap) - _FIXED, cap - _FIXED
    room, total = budgeted, capped
    for piece in fresh.values():
        entry, left = _entry(piece, machines), total if piece.requested else min(room, total)
        if (size := len(entry.encode()) + 1) > left:
            whole = False
            if left < SHORTEST_CUT or (size <= budgeted and not piece.requested):
                continue
            entry, size = clipped(entry, left - 4) + "…", left
        entries.append(entry)
        taken.append((piece, size))
        room, total = room - size * (not piece.requested), total - size
    if not taken:
        return Composed("", [])
    if not whole:
        entries.append(f"{LEFT_OUT} {FETCH}")
    elif any(piece.source for piece, _ in taken):
        entries.append(FETCH)
    return Composed(framed("\n".join(entries)), taken)
