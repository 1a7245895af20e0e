"""The sessions and notes that bear on a prompt."""

from dataclasses import replace

from crdt.clock import wall_ms
from crdt.sessions import CHUNK, PROMPT
from index.core.formatting import shortened, without_blank_lines
from index.core.scope import Scope
from index.search.injection_gate import items_to_inject
from index.search.request import Hit, Request
from peer.agents.kit.hook_event import SEARCHED_PROMPT, When
from peer.memory.contributors import HookCall, Piece, Priority, contributor, key_of
from peer.memory.places import is_on_default_branch
from peer.memory.view import View

NOTE = "note"
MAX_NOTES = 3
NOTE_WIDTH = 600


def _session_text(hit: Hit) -> str:
    lines = []
    if hit.source.title and not (hit.passages[0].kind == PROMPT and hit.source.title[:40] in hit.passages[0].text):
        lines.append(f"Task: {hit.source.title}")
    for passage in hit.passages:
        if passage.request:
            lines.append(f"Asked: {passage.request}")
        lines.append(f"{passage.kind.capitalize()}: {without_blank_lines(passage.text)}")
    return "\n".join(lines)


def _piece(view: View, hit: Hit) -> Piece:
    is_session = hit.source.kind == CHUNK
    if is_session:
        text = _session_text(hit)
    else:
        text = shortened("\n".join(part.text for part in view.written_text(hit.source)), NOTE_WIDTH)
    return Piece(
        key=key_of(hit.source),
        text=text,
        reason=f"it bears on the prompt (score {hit.score:.2f})",
        priority=Priority.ANSWER if is_session else Priority.DECISION,
        label=", ".join([f"Earlier {hit.source.kind}", *hit.marks]),
        source=hit.source,
        event=hit.event if is_session else None,
    )


@contributor(When.PROMPT)
async def relevant(call: HookCall) -> list[Piece]:
    """Offer the sessions and notes that bear on the prompt."""
    if not (prompt := call.event.typed[:SEARCHED_PROMPT]):
        return []

    def find(view: View, scope: Scope) -> list[Piece]:
        from index.answers.related import Situation, related  # brings numpy

        now = wall_ms()
        branch = "" if is_on_default_branch(call.place) else call.place.branch
        hits = items_to_inject(view, Request(prompt, now, replace(scope, kinds=[NOTE]), limit=MAX_NOTES))
        hits += related(view, Situation(prompt, now, replace(scope, kinds=[CHUNK, NOTE]), branch))
        return [_piece(view, hit) for hit in hits]

    return await call.read(find)
