"""Writes the Markdown summary of a project, a topic or one session."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from crdt.errors import PeerError
from crdt.sessions import CHUNK, PROMPT, Event
from index.answers.changes import mark_changed
from index.answers.insights import insights
from index.answers.invocations import usual_commands
from index.answers.records import Records
from index.answers.summary import TAIL, summary_of
from index.core.formatting import shortened
from index.core.ids import ID_LENGTH, printed_id
from index.core.indexed_texts import NOTE, located
from index.core.sources import Source
from index.core.tokenizer import stems
from index.extract import prose
from index.extract.event_reader import EventRef
from index.extract.names import Kind
from index.projections.verdicts import curated
from index.search import engine
from index.search.request import Request
from peer.features.answers.builder import ResultBuilder
from peer.features.answers.results import Markdown, SummarisedSession
from peer.memory.results import Origin

MAX_NOTES = 6
MAX_INSIGHTS = 3
MAX_COMMANDS = 5
MAX_REASONS = 4
RECENT_SESSIONS = 20  # that a project's commands and insights come from
TOPIC_EVENTS = 600  # at the end of a session, in which reasons about a topic are looked for
HOME_FOLDER = re.compile(r"(?<![\w.-])/(?:Users|home)/[^/\s`'\"]+")
MAX_TURNS = 40
MESSAGE_WIDTH = 450


def _facts(origin: Origin) -> str:
    return " · ".join(filter(None, [f"{origin.time:%Y-%m-%d}", origin.agent, origin.where, origin.machine, origin.id]))


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    """Yield a section, or nothing if it has no lines."""
    if body := "\n".join(lines):
        yield f"## {heading}\n\n{body}"


def _session(summary: SummarisedSession, *more: str) -> str:
    heading = f"## {shortened(summary.title or summary.task, 80)}\n\n{_facts(summary)}\n"
    return "\n".join([heading, *(f"- **Note:** {mark}" for mark in summary.marks), summary.markdown, *more])


def _insights(
    records: Records, build: ResultBuilder, sessions: Iterable[Source], limit: int, about: Sequence[str] = ()
) -> Iterator[str]:
    """Yield the section on some sessions' errors. With `about`, take only the errors that have those words."""
    errors = records.in_sources((source.id for source in sessions), Kind.ERROR)
    keys = records.keys(error.name for error in errors)
    errors = [error for error in errors if prose.is_about(keys.get(error.name, ""), about)]
    lines = []
    for insight in map(build.insight, insights(records, errors, limit)):
        reference = "; ".join([insight.id, *insight.marks])
        lines.append(" ".join(filter(None, ["-", insight.text, insight.why, f"({reference})"])))
    return _section("What worked and what failed", lines)


def _markdown(title: str, parts: Iterable[str], sources: Iterable[Source]) -> Markdown:
    body = list(parts) or ["Nothing is recorded."]
    ids = list(dict.fromkeys(printed_id(source.subject) for source in sources))
    return Markdown("\n\n".join([f"# {title}", *body]), ids)


def of_project(records: Records, build: ResultBuilder, limit: int) -> Markdown:
    """Summarise the scope's notes, latest sessions, usual commands and insights."""
    items = [(item, curated(item.fields)) for item in reversed(records.view.items(f"item.{NOTE}", records.scope))]
    items.sort(key=lambda pair: not pair[1].verdict)  # those with a verdict first
    current = (item for item, note in items if item.text and not note.deleted and records.is_current(item.source))
    notes = list(islice(current, MAX_NOTES))
    recent = records.latest_sessions(max(limit, RECENT_SESSIONS))
    sessions = recent[:limit]
    commands = usual_commands(records, recent, MAX_COMMANDS)
    parts = [
        *_section("Notes", (f"- {shortened(note.text, 300)} ({printed_id(note.source.subject)})" for note in notes)),
        *(_session(build.session_summary(summary_of(records, source))) for source in sessions),
        *_section("Commands that work", (f"- `{shortened(command, 140)}`" for command in commands)),
        *_insights(records, build, recent, MAX_INSIGHTS),
    ]
    title = ", ".join(project.label for project in records.scope.projects or ()) or "Recent work"
    return _markdown(title, parts, [*(note.source for note in notes), *sessions])


def of_topic(records: Records, build: ResultBuilder, topic: str, now: int, limit: int) -> Markdown:
    """Summarise the notes and sessions that match a topic, keeping to what they say about it."""
    hits = engine.search(records.view, Request(topic, now, records.scope, limit=limit + 2, rerank=False)).hits
    notes = [hit for hit in hits if hit.source.kind != CHUNK]
    sessions = [hit for hit in hits if hit.source.kind == CHUNK][:limit]
    mark_changed(records.view, sessions)
    noted = (" ".join([f"- {note.snippet} ({note.id})", *note.marks]) for note in map(build.hit, notes))
    parts = list(_section("Notes", noted))
    words = list(dict.fromkeys(stems(topic)))
    for hit in sessions:
        events = records.reader.tail(hit.source.id, TOPIC_EVENTS)
        general = summary_of(records, hit.source, events[-TAIL:])
        turn = records.reader.turn(EventRef(*located(hit.at)))
        closing = prose.gist(prose.closing_reply(turn), 320)
        outcome = closing if prose.is_about(closing, words) else general.conclusion
        reasons = [reason for reason in prose.reasons(events + turn, MAX_REASONS, words) if reason[:60] not in outcome]
        on_topic = replace(general, latest="", conclusion=outcome, decisions=reasons, open=[], commands=[])
        summary = build.session_summary(on_topic, hit.marks)
        parts.append(_session(summary, f"- **Match ({hit.matched}):** {hit.snippet}"))
    parts += _insights(records, build, (hit.source for hit in sessions), MAX_INSIGHTS, words)
    return _markdown(shortened(topic, 100), parts, (hit.source for hit in notes + sessions))


def _conversation(events: list[Event]) -> Iterator[str]:
    """Yield a line for the request of each turn, and one for its answer."""
    starts = [number for number, event in enumerate(events) if event.kind == PROMPT]
    turns = list(zip(starts, [*starts[1:], len(events)], strict=False))
    if len(turns) > MAX_TURNS:
        yield f"The first turn and the last {MAX_TURNS - 1}, of {len(turns)}.\n"
        del turns[1 : 1 - MAX_TURNS]
    for start, end in turns:
        yield f"- **Asked:** {prose.request(events[start].text, MESSAGE_WIDTH)}"
        if reply := prose.gist(prose.closing_reply(events[start:end]), MESSAGE_WIDTH):
            yield f"  **Answer:** {reply}"


def of_session(records: Records, build: ResultBuilder, source: Source, *more: str) -> Markdown:
    """Summarise one whole session, and append `more` sections."""
    summary = build.session_summary(summary_of(records, source, records.reader.tail(source.id, None)))
    parts = [
        f"{_facts(summary)}\n\n" + "".join(f"- **Note:** {mark}\n" for mark in summary.marks) + summary.markdown,
        *_insights(records, build, [source], MAX_INSIGHTS),
    ]
    return _markdown(shortened(source.title or summary.task, 80), [*parts, *more], [source])


def shared(records: Records, build: ResultBuilder, source: Source, redact: Callable[[str], str]) -> Markdown:
    """Summarise a session with its conversation, redacted anew and without the names of home folders."""
    records = Records(records.view, records.scope, redact)
    conversation = _section("Conversation", _conversation(records.reader.tail(source.id, None)))
    document = of_session(records, build, source._replace(title=""), *conversation)
    return Markdown(HOME_FOLDER.sub("~", redact(document.markdown)), document.ids)


def session_named(records: Records, name: str) -> Source | None:
    """Return the session that a topic names, if it is an id rather than a word that looks like the start of one."""
    try:
        source = records.view.resolve(name.partition(":")[0], records.within(projects=None).scope)
    except PeerError:
        return None
    return source if source.kind == CHUNK and (len(name) >= ID_LENGTH - 4 or name == source.session) else None
