"""Changing a saved session, in steps that can be undone."""

import os
from collections.abc import Collection

from crdt.clock import wall_ms
from crdt.errors import PeerError
from crdt.forgetting import attached
from crdt.sessions import Place
from index.core.scope import Scope
from index.core.sources import Source
from peer.features.checkpoints.records import SAVED, STEP, CurationStep, members
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import View
from peer.memory.writer import Fields, ItemChange, Writer
from peer.runtime.machine import Machine

MAX_STEPS = 100


def steps_of(fields: dict[str, object]) -> list[tuple[str, CurationStep]]:
    """Return the steps with their keys, the oldest first."""
    return sorted(members(fields, STEP, CurationStep).items(), key=lambda pair: (pair[1].time, pair[0]))


async def curate(machine: Machine, session: Source, place: Place, description: str, fields: Fields) -> bool:
    """Change how a session is saved, and record the step. Return whether anything changed."""
    writer = Writer(machine)
    subject = attached(session.subject)
    wanted = Cleaner.of(machine).values(dict(fields))  # to compare them with the stored ones

    def plan() -> list[ItemChange]:
        item = writer.current(subject)
        present = item.fields if item else {}
        changed = {name: value for name, value in wanted.items() if present.get(name) != value}
        if not changed:
            return []
        steps = steps_of(present)
        time = max([wall_ms(), *(step.time + 1 for _, step in steps)])
        new_step = {"time": time, "what": description, "before": {name: present.get(name) for name in changed}}
        changed |= {f"{STEP}/{key}": None for key, _ in steps[: -MAX_STEPS + 1]}
        changed |= {f"{STEP}/{os.urandom(6).hex()}": new_step, "session": session.subject, "place": place}
        return [ItemChange(SAVED, subject, fields=changed, start_in=place)]

    return bool(await writer.write_planned(plan))


async def undo_last(machine: Machine, view: View, session: bytes) -> CurationStep:
    """Undo the latest step of a session's curation that the caller may see, and return it."""
    writer = Writer(machine)
    subject = attached(session)
    visible = [pair for item in view.items(SAVED, Scope(subjects=[subject])) for pair in steps_of(item.fields)]
    undone: list[CurationStep] = []

    def plan() -> list[ItemChange]:
        item = writer.current(subject)
        for key, step in reversed(visible):
            if item and f"{STEP}/{key}" in item.fields:  # else another call has just undone it
                undone.append(step)
                return [ItemChange(SAVED, subject, fields=step.before | {f"{STEP}/{key}": None})]
        raise PeerError("There is nothing to undo.")

    await writer.write_planned(plan)
    return undone[0]


async def save_unsaved(machine: Machine, sessions: Collection[bytes], checkpoint: bytes, place: Place) -> None:
    """Save the sessions that have never been saved. One that was moved, summarised or taken out stays so."""
    writer = Writer(machine)
    defaults = {"checkpoint": checkpoint}  # a choice that was made on another machine meanwhile stands

    def plan() -> list[ItemChange]:
        return [
            ItemChange(
                SAVED, attached(session), None, {"session": session, "place": place}, start_in=place, defaults=defaults
            )
            for session in sessions
            if not writer.copies_of(attached(session)) and not writer.is_forgotten(attached(session))
        ]

    await writer.write_planned(plan)
