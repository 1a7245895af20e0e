"""What one load holds: whole sessions within a budget, the chosen ones before those that were saved automatically."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec import Struct

from peer.features.checkpoints.dialogue import curated_exchanges, markdown_of
from peer.features.checkpoints.tree import Checkpoint, CheckpointTree, SavedItem, by_end
from peer.memory.results import Origin, Origins
from peer.memory.view import View
from peer.runtime.tokens import tokens_in

NAMED_OMISSIONS = 10
MAX_MISFITS = 20  # a session must be read to be measured, and a checkpoint may hold thousands


class SavedSession(Origin):
    checkpoint: str
    skipped: bool
    summarised: bool


class LoadedSession(SavedSession):
    text: str
    tokens: int


class Load(Struct):
    checkpoints: list[str]
    budget: int
    tokens: int
    over_budget: bool  # the first choice is loaded even if it alone is over the budget
    sessions: list[LoadedSession]  # the oldest first
    omitted: list[SavedSession]  # in the order in which they would be taken
    skipped: list[SavedSession]


S = TypeVar("S", bound=SavedSession)


def described_session(origins: Origins, shape: type[S], saved: SavedItem, **more: object) -> S:
    """Build a `SavedSession`, or a result that extends it with `more` fields."""
    facts = {
        "checkpoint": saved.checkpoint.name,
        "skipped": saved.fields.skip,
        "summarised": bool(saved.fields.summary),
    }
    return origins(shape, saved.session, **facts, **more)


def loaded_with(
    tree: CheckpointTree, start: Iterable[Checkpoint], *, links: bool = True, children: bool = False
) -> list[Checkpoint]:
    """Return some checkpoints and all that load with them: ancestors and links, and theirs in turn."""
    reached = set()
    waiting = list(start)
    while waiting:
        checkpoint = waiting.pop()
        if checkpoint in reached:
            continue
        reached.add(checkpoint)
        waiting += checkpoint.lineage()
        if links:
            waiting += checkpoint.links
        if children:
            waiting += checkpoint.children
    return [checkpoint for checkpoint in tree.all if checkpoint in reached]


def text_of(view: View, saved: SavedItem) -> str:
    """Return what is loaded of a session: its summary, or else its curated dialogue."""
    return saved.fields.summary or markdown_of(curated_exchanges(view, saved.session.subject, saved.item))


def saved_in(checkpoints: Iterable[Checkpoint]) -> list[SavedItem]:
    return [saved for checkpoint in checkpoints for saved in checkpoint.saved]


def pack(view: View, checkpoints: list[Checkpoint], candidates: list[SavedItem], budget: int) -> Load:
    """Load those of the checkpoints' sessions that fit into a budget of tokens: the chosen first, and the newest."""
    origins = Origins(view)
    candidates = sorted(candidates, key=lambda saved: (saved.is_chosen, by_end(saved)), reverse=True)
    loaded: dict[SavedItem, LoadedSession] = {}
    omitted: list[SavedItem] = []
    spent = 0
    for saved in candidates:
        if saved.fields.skip:
            continue
        if spent >= budget or (len(omitted) >= MAX_MISFITS and not saved.fields.summary):
            omitted.append(saved)
        elif text := text_of(view, saved):
            session = described_session(origins, LoadedSession, saved, text=text, tokens=0)
            session.tokens = tokens_in(session_markdown(session))
            if loaded and spent + session.tokens > budget:
                omitted.append(saved)
            else:
                loaded[saved] = session
                spent += session.tokens
    return Load(
        checkpoints=[checkpoint.name for checkpoint in checkpoints],
        budget=budget,
        tokens=spent,
        over_budget=spent > budget,
        sessions=[loaded[saved] for saved in sorted(loaded, key=by_end)],
        omitted=[described_session(origins, SavedSession, saved) for saved in omitted],
        skipped=[described_session(origins, SavedSession, saved) for saved in candidates if saved.fields.skip],
    )


def session_markdown(session: LoadedSession) -> str:
    facts = session.checkpoint, f"{session.agent} on {session.machine}", f"{session.time:%Y-%m-%d %H:%M}", session.id
    marks = "".join(f"({mark})\n" for mark in session.marks)
    return f"## {'Summary' if session.summarised else 'Session'}: {', '.join(facts)}\n{marks}\n{session.text}\n"


def _ids_of(sessions: list[SavedSession]) -> str:
    ids = ", ".join(session.id for session in sessions[:NAMED_OMISSIONS])
    unnamed = len(sessions) - NAMED_OMISSIONS
    return f"{ids} and {unnamed:,} more" if unnamed > 0 else ids


def load_heading(load: Load) -> str:
    """Say what was loaded, what was left out, and how to get that."""
    lines = [f"# Checkpoints {', '.join(load.checkpoints)}: {len(load.sessions)} saved, about {load.tokens:,} tokens"]
    if load.over_budget:
        lines.append(f"This session alone is over the budget of {load.budget:,} tokens.")
    for label, sessions in ("Left out for the budget", load.omitted), ("Skipped", load.skipped):
        if sessions:
            lines.append(f"{label}: {_ids_of(sessions)}.")
    if load.omitted or load.skipped:
        lines.append("Fetch one with `peer checkpoint show ID`, or more with `peer load --budget N`.")
    return "\n".join(lines) + "\n"


def load_markdown(load: Load) -> str:
    return "\n".join([load_heading(load), *map(session_markdown, load.sessions)])
