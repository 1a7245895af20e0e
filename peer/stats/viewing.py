"""What `peer view` shows: dialogue, commands and edited files, and what people and agents wrote down."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from crdt.messages import BROADCAST
from crdt.sessions import COMMAND, COMPACTION, EDIT, PROMPT, REPLY, Event
from index.projections.verdicts import rulings
from index.reader import Index
from index.sources import SUBAGENT, Source
from index.wording import one_line
from peer.api.untrusted import inert
from peer.exporting.lines import exact_time
from peer.exporting.selection import Selection
from peer.recall.results import Origin, Origins

WRITTEN = "item.note", "item.task"
SHOWN = PROMPT, REPLY, COMPACTION, COMMAND, EDIT
MAX_TITLE, MAX_COMMAND = 100, 2000


class Viewing:
    def __init__(self, index: Index, selection: Selection) -> None:
        self._selection, self._origins, scope = selection, Origins(index), selection.scope
        items = (item for kind in WRITTEN for item in index.items(kind, scope) if not item.fields.get("deleted"))
        texts = [(item.source, item.text) for item in items if item.text]
        texts += [(one.source, one.message.text) for one in index.broadcasts(scope=replace(scope, kinds=[BROADCAST]))]
        self._texts = {source.subject: (source, text) for source, text in texts}
        judged = [subject for (subject,) in index.db.execute("SELECT DISTINCT about FROM verdicts")]
        self._rulings = rulings(index, judged, scope.visibility)
        self.total, self.done = len(self._texts) + len(selection.sessions), 0

    def memories(self) -> Iterator[dict[str, Any]]:
        for source, text in self._texts.values():
            yield self._memory(source, source.title, [(REPLY, self._text(text))])
        for subject, readings in self._selection.sessions.items():
            events: dict[int, tuple[str, str]] = {}
            title = ""  # not the index's title, which may be cut in the middle of a secret
            for _, chunk in self._selection.chunks(subject):
                events |= {one.id: (one.kind, self._shown(one)) for one in chunk.events if one.kind in SHOWN}
                title = chunk.title or title
            latest = max(readings, key=lambda one: one.ended)
            yield self._memory(latest, title, [one for one in events.values() if one[1]])

    def _text(self, text: str | None) -> str:
        return inert(self._selection.clean(text)) if text else ""

    def _shown(self, event: Event) -> str:
        text = self._text(event.path if event.kind == EDIT else event.text)
        return f"{text[:MAX_COMMAND]}…" if event.kind == COMMAND and len(text) > MAX_COMMAND else text

    def _memory(self, source: Source, title: str, events: list[tuple[str, str]]) -> dict[str, Any]:
        self.done += 1
        origin, ruling = self._origins(Origin, source), self._rulings.get(source.subject)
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
