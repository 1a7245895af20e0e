"""What one load holds: whole sessions, the newest first, within a budget."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct

from index.reader import Index
from index.scope import Scope
from peer.checkpoints.board import Board, Checkpoint, Saved
from peer.checkpoints.dialogue import curated_exchanges, markdown_of
from peer.recall.results import Origin, Origins
from peer.tokens import tokens_in

NAMED_OMISSIONS = 10


class SavedSession(Origin):
    checkpoint: str
    skipped: bool
    summarised: bool


class Packed(SavedSession):
    text: str
    tokens: int


class Load(Struct):
    checkpoints: list[str]
    budget: int
    tokens: int
    over_budget: bool  # the newest session is always taken
    sessions: list[Packed]  # the oldest first
    omitted: list[SavedSession]  # the newest first
    skipped: list[SavedSession]


S = TypeVar("S", bound=SavedSession)


def described_session(origins: Origins, shape: type[S], saved: Saved, **more: object) -> S:
    facts = {
        "checkpoint": saved.checkpoint.name,
        "skipped": saved.fields.skip,
        "summarised": bool(saved.fields.summary),
    }
    return origins(shape, saved.session, **facts, **more)


def reached(board: Board, start: Iterable[Checkpoint], *, links: bool = True, tree: bool = False) -> list[Checkpoint]:
    """Add ancestors and linked checkpoints until nothing new joins."""
    found, waiting = set(), list(start)
    while waiting:
        if (one := waiting.pop()) not in found:
            found.add(one)
            waiting += [*one.lineage(), *one.links * links, *one.children * tree]
    return [one for one in board.all if one in found]


def text_of(index: Index, scope: Scope, saved: Saved) -> str:
    return saved.fields.summary or markdown_of(curated_exchanges(index, scope, saved.session.subject, saved.item))


def pack(index: Index, scope: Scope, checkpoints: list[Checkpoint], budget: int) -> Load:
    origins = Origins(index)
    saved = [one for checkpoint in checkpoints for one in checkpoint.saved]
    saved.sort(key=lambda one: (one.session.ended, one.session.subject), reverse=True)
    saved = [one for one in saved if one.session.session != scope.without_session]
    waiting, taken, spent = [one for one in saved if not one.fields.skip], list[Packed](), 0
    omitted: list[Saved] = []
    for number, one in enumerate(waiting):
        if text := text_of(index, scope, one):
            packed = described_session(origins, Packed, one, text=text, tokens=0)
            packed.tokens = tokens_in(session_markdown(packed))
            if taken and spent + packed.tokens > budget:
                omitted = waiting[number:]
                break
            taken.append(packed)
            spent += packed.tokens
    return Load(
        checkpoints=[one.name for one in checkpoints],
        budget=budget,
        tokens=spent,
        over_budget=spent > budget,
        sessions=taken[::-1],
        omitted=[described_session(origins, SavedSession, one) for one in omitted],
        skipped=[described_session(origins, SavedSession, one) for one in saved if one.fields.skip],
    )


def session_markdown(session: Packed) -> str:
    facts = session.checkpoint, f"{session.agent} on {session.machine}", f"{session.time:%Y-%m-%d %H:%M}", session.id
    marks = "".join(f"({mark})\n" for mark in session.marks)
    return f"## {'Summary' if session.summarised else 'Session'}: {', '.join(facts)}\n{marks}\n{session.text}\n"


def load_heading(load: Load) -> str:
    """Say what was loaded, what was left out, and how to get that."""
    lines = [f"# Checkpoints {', '.join(load.checkpoints)}: {len(load.sessions)} saved, about {load.tokens:,} tokens"]
    if load.over_budget:
        lines.append(f"The newest session alone is over the budget of {load.budget:,} tokens.")
    for label, sessions in ("Left out for the budget", load.omitted), ("Skipped", load.skipped):
        if sessions:
            more = f" and {len(sessions) - NAMED_OMISSIONS:,} older" * (len(sessions) > NAMED_OMISSIONS)
            lines.append(f"{label}: {', '.join(one.id for one in sessions[:NAMED_OMISSIONS])}{more}.")
    if load.omitted or load.skipped:
        lines.append("Fetch one with `peer checkpoint show ID`, or more with `peer load --budget N`.")
    return "\n".join(lines) + "\n"


def load_markdown(load: Load) -> str:
    return "\n".join([load_heading(load), *map(session_markdown, load.sessions)])
