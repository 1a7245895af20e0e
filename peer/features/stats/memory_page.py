"""What `peer view` shows: dialogue, commands and edited files, and what people and agents wrote down."""

from collections.abc import Iterator
from typing import Any

from crdt.sessions import COMMAND, COMPACTION, EDIT, PROMPT, REPLY, Event
from index.core.formatting import one_line
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source
from peer.features.exporting.lines import exact_time
from peer.memory.queries.selection import Selection
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.results import Origin, Origins
from peer.memory.view import View
from peer.runtime.untrusted import inert

ITEM_KINDS = "item.note", "item.task"
SHOWN = PROMPT, REPLY, COMPACTION, COMMAND, EDIT
MAX_TITLE = 100
MAX_COMMAND = 2000


class MemoryPage:
    """Make it inside `Memory.read`, then read `memories` from one thread at a time."""

    def __init__(self, view: View, scope: Scope, clean: Cleaner) -> None:
        self.selection = Selection(view, scope)
        self._clean = clean
        self._origins = Origins(view)
        self._rulings = view.rulings()
        self._texts: dict[bytes, tuple[Source, str]] = {}  # notes, tasks and broadcasts, by subject
        for kind in ITEM_KINDS:
            for item in view.items(kind, scope):
                if item.text and not item.fields.get("deleted"):
                    self._texts[item.source.subject] = item.source, item.text
        for broadcast in view.broadcasts(scope):
            self._texts[broadcast.source.subject] = broadcast.source, broadcast.message.text
        self.total = len(self._texts) + len(self.selection.sessions)
        self.done = 0

    def memories(self) -> Iterator[dict[str, Any]]:
        """Yield each note, task, broadcast and session in the form that the page's script reads."""
        for source, text in self._texts.values():
            yield self._memory(source, source.title, [(REPLY, self._text(text))])
        for session in self.selection.sessions:
            events: dict[int, tuple[str, str]] = {}
            title = ""  # not the index's title, which may be cut in the middle of a secret
            for _, _, chunk in self.selection.chunks(session.subject):
                events |= {event.id: (event.kind, self._shown(event)) for event in chunk.events if event.kind in SHOWN}
                title = chunk.title or title
            yield self._memory(session, title, [(kind, text) for kind, text in events.values() if text])

    def _text(self, text: str | None) -> str:
        return inert(self._clean(text)) if text else ""

    def _shown(self, event: Event) -> str:
        text = self._text(event.path if event.kind == EDIT else event.text)
        return f"{text[:MAX_COMMAND]}…" if event.kind == COMMAND and len(text) > MAX_COMMAND else text

    def _memory(self, source: Source, title: str, events: list[tuple[str, str]]) -> dict[str, Any]:
        self.done += 1
        origin = self._origins(Origin, source)
        ruling = self._rulings.get(source.subject)
        title = self._text(title) or (events[0][1] if events else origin.id)
        return {
            "id": origin.id,
            "kind": SUBAGENT if source.relation == SUBAGENT else source.kind,
            "title": one_line(title, MAX_TITLE),
            "time": exact_time(source.ended).isoformat() if source.ended else "",
            "marks": origin.marks + ([ruling.verdict.state] if ruling else []),
            **{name: self._text(getattr(origin, name)) for name in ("agent", "project", "machine")},
            "events": events,
        }
