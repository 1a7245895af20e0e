from dataclasses import replace

from crdt.log import wall_ms
from index.projections.documents import DOCUMENT
from index.reader import Index, StoredItem
from index.scope import Scope
from peer.documents.service import KIND, Documents
from peer.hooks.contributors import HookCall, Piece, Priority, contributor, key_of
from peer.hooks.moment import SEARCHED_PROMPT, When

MAX_SECTIONS = 2


@contributor(When.START)
async def take_in(call: HookCall) -> None:
    call.machine.spawn(call.machine.service(Documents).visit(call.cwd, by_agent=True))


@contributor(When.PROMPT)
async def matching_sections(call: HookCall) -> list[Piece]:
    def find(index: Index, scope: Scope) -> list[StoredItem]:
        from index.search.pertinence import pertinent
        from index.search.request import Request

        scope = replace(scope, kinds=[DOCUMENT])
        if not (prompt := call.moment.typed[:SEARCHED_PROMPT]) or not index.sources(scope):
            return []
        hits = pertinent(index, Request(prompt, wall_ms(), scope, limit=MAX_SECTIONS))
        return [item for hit in hits for item in index.items(KIND, replace(scope, subjects=[hit.source.subject]))]

    call.machine.used_in(call.cwd)
    reason = "a section of the project's instructions matches the prompt"
    return [
        Piece(key=key_of(one.source), text=one.text, reason=reason, priority=Priority.ANSWER + 5, source=one.source)
        for one in await call.read(find)
    ]
