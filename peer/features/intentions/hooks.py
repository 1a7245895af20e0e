"""Storing the reminders that prompts ask for, and firing those that are due."""

from functools import partial

from crdt.clock import wall_ms
from index.core.scope import Scope
from index.core.tokenizer import stems
from peer.agents.kit.hook_event import When
from peer.features.intentions.operations import store_if_intention
from peer.features.intentions.triggers import FIRED, INTENTION, action_and_trigger, trigger_of
from peer.memory.capture_settings import is_excluded
from peer.memory.contributors import HookCall, Piece, Priority, contributor, key_of
from peer.memory.view import StoredItem, View
from peer.memory.writer import ItemChange, Writer

NO_PLACE = 0  # the place of an intention that fires in any project


@contributor(When.START, When.PROMPT)
async def due(call: HookCall) -> list[Piece]:
    prompt = call.event.prompt
    if action_and_trigger(prompt):
        if not is_excluded(call.machine, call.place):
            await store_if_intention(call, prompt, call.place)
        return []

    def find_due(view: View, scope: Scope) -> list[StoredItem]:
        places = {NO_PLACE, *(place for project in scope.projects or () for place in project.places)}
        candidates = [item for item in view.items(INTENTION) if item.source.place in places]
        words = set(stems(prompt)) if candidates else set()
        return [item for item in candidates if trigger_of(item.fields).is_met(words, wall_ms())]

    return [_reminder(call, item) for item in await call.read(find_due)]


def _reminder(call: HookCall, intention: StoredItem) -> Piece:
    when = trigger_of(intention.fields).when
    mark_fired = ItemChange(INTENTION, intention.source.subject, fields={"state": FIRED})
    return Piece(
        key=key_of(intention.source),
        text=f"{intention.text} (asked for when: {when})" if when else intention.text,
        reason="an intention came due",
        priority=Priority.MESSAGE,
        label="Reminder",
        source=intention.source,
        shown=partial(Writer(call.machine).write, mark_fired),
    )
