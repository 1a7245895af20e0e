from dataclasses import replace
from functools import partial

from crdt.log import wall_ms
from index.reader import Index, StoredItem
from index.scope import Scope
from index.words import stems
from peer.capture.service import Capture
from peer.hooks.contributors import HookCall, Piece, Priority, contributor, key_of
from peer.hooks.moment import When
from peer.intentions.operations import intend_as_worded
from peer.intentions.triggers import FIRED, INTENTION, action_and_trigger, trigger_of
from peer.items import write_item


@contributor(When.START, When.PROMPT)
async def due(call: HookCall) -> list[Piece]:
    prompt = call.moment.prompt
    if action_and_trigger(prompt):
        if not call.machine.service(Capture).excludes(call.place):
            await intend_as_worded(call, prompt, call.place)
        return []

    def met(index: Index, scope: Scope) -> list[StoredItem]:
        places = {0, *(place for project in scope.projects or () for place in project.places)}
        anywhere = index.items(INTENTION, replace(scope, projects=None, without_session=None))
        waiting = [item for item in anywhere if item.source.place in places]
        words = set(stems(prompt)) if waiting else set()
        return [item for item in waiting if trigger_of(item.fields).is_met(words, wall_ms())]

    return [
        Piece(
            key=key_of(item.source),
            text=item.text + (f" (asked for when: {when})" if (when := trigger_of(item.fields).when) else ""),
            reason="an intention came due",
            priority=Priority.MESSAGE,
            label="Reminder",
            source=item.source,
            shown=partial(write_item, call.machine, INTENTION, item.source.subject, fields={"state": FIRED}),
        )
        for item in await call.read(met)
    ]
