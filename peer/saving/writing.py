"""Changing a saved session, in steps that can be undone."""

import os
from collections.abc import Iterable
from contextlib import suppress

from crdt.entry import Draft, SpaceId
from crdt.errors import PeerError
from crdt.forgetting import attached
from crdt.log import wall_ms
from crdt.sessions import Place
from peer.checkpoints.records import SAVED, STEP, Step, members
from peer.items import Fields, copies_of, current, item_drafts
from peer.machine import Machine

MAX_STEPS = 100


def steps_of(fields: dict[str, object]) -> list[tuple[str, Step]]:
    """Return the steps with their keys, the oldest first."""
    return sorted(members(fields, STEP, Step).items(), key=lambda pair: (pair[1].time, pair[0]))


async def curate(machine: Machine, session: bytes, space: SpaceId, place: Place, what: str, fields: Fields) -> bool:
    """Return whether anything changed. A rewrite or summary quotes its session, so it goes to the session's space."""

    def plan() -> list[Draft]:
        present = item.fields if (item := current(machine.replica, attached(session))) else {}
        changed = {name: value for name, value in fields.items() if present.get(name) != value}
        if not changed:
            return []
        steps = steps_of(present)
        time = max([wall_ms(), *(step.time + 1 for _, step in steps)])
        step = {"time": time, "what": what, "before": {name: present.get(name) for name in changed}}
        changed |= {f"{STEP}/{key}": None for key, _ in steps[: -MAX_STEPS + 1]}
        changed |= {f"{STEP}/{os.urandom(6).hex()}": step, "session": session, "place": place}
        return item_drafts(machine, SAVED, attached(session), fields=changed, space=space)

    return bool(await machine.log.append_planned(plan))


async def undo_last(machine: Machine, session: bytes) -> Step:
    undone: list[Step] = []

    def plan() -> list[Draft]:
        item = current(machine.replica, attached(session))
        if not (steps := steps_of(item.fields) if item else []):
            raise PeerError("There is nothing to undo.")
        key, step = steps[-1]
        undone.append(step)
        return item_drafts(machine, SAVED, attached(session), fields=step.before | {f"{STEP}/{key}": None})

    await machine.log.append_planned(plan)
    return undone[0]


async def save_unsaved(
    machine: Machine, sessions: Iterable[tuple[bytes, SpaceId]], checkpoint: bytes, place: Place
) -> None:
    """Save those that have never been saved. What was moved, summarised or taken out stays so."""

    def plan() -> list[Draft]:
        drafts = []
        for session, space in dict(sessions).items():
            if not copies_of(machine.replica, attached(session)):
                fields = {"session": session, "checkpoint": checkpoint, "place": place}
                with suppress(PeerError):  # it has been forgotten
                    drafts += item_drafts(machine, SAVED, attached(session), fields=fields, space=space)
        return drafts

    await machine.log.append_planned(plan)
