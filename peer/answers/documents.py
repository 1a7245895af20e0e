"""Markdown digests, of a project, a topic or one session."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from crdt.errors import PeerError
from crdt.sessions import CHUNK, PROMPT, Event
from index.answers import prose
from index.answers.changes import mark_changed
from index.answers.digest import TAIL, digest_of
from index.answers.insights import insights
from index.answers.invocations import usual_commands
from index.answers.names import Kind
from index.answers.records import Records
from index.answers.walking import At
from index.passages import NOTE, located
from index.projections.verdicts import curated
from index.reader import ID_LENGTH, printed_id
from index.search import engine
from index.search.request import Request
from index.sources import Source
from index.wording import shortened
from index.words import stems
from peer.answers.results import Digest, Document, Results
from peer.recall.results import Origin

NOTES, INSIGHTS, COMMANDS, REASONS = 6, 3, 5, 4
RECENT, TOPIC_EVENTS = 20, 600
HOME_FOLDER = re.compile(r"(?<![\w.-])/(?:Users|home)/[^/\s`'\"]+")
MAX_TURNS, SAID = 40, 450


def _facts(origin: Origin) -> str:
    return " · ".join(filter(None, [f"{origin.time:%Y-%m-%d}", origin.agent, origin.where, origin.machine, origin.id]))


def _section(heading: str, lines: Iterable[str]) -> Iterator[str]:
    if body := "\n".join(lines):
        yield f"## {heading}\n\n{body}"


def _session(digest: Digest, *more: str) -> str:
    heading = f"## {shortened(digest.title or digest.task, 80)}\n\n{_facts(digest)}\n"
    return "\n".join([heading, *(f"- **Note:** {mark}" for mark in digest.marks), digest.markdown, *more])


def _lessons(
    records: Records, results: Results, sessions: Iterable[Source], limit: int, about: Sequence[str] = ()
) -> Iterator[str]:
    errors = records.traces_in((source.id for source in sessions), Kind.ERROR)
    keys = records.keys(trace.name for trace in errors)
    errors = [trace for trace in errors if prose.is_about(keys.get(trace.name, ""), about)]
    found = map(results.insight, insights(records, errors, limit))
    lines = (" ".join(filter(None, ["-", one.text, one.why, f"({'; '.join([one.id, *one.marks])})"])) for one in found)
    return _section("What worked and what failed", lines)


def _document(title: str, parts: Iterable[str], sources: Iterable[Source]) -> Document:
    body = list(parts) or ["Nothing is recorded."]
    ids = list(dict.fromkeys(printed_id(source.subject) for source in sources))
    return Document("\n\n".join([f"# {title}", *body]), ids)


def of_project(records: Records, results: Results, limit: int) -> Document:
    items = [(item, curated(item.fields)) for item in reversed(records.index.items(f"item.{NOTE}", records.scope))]
    items.sort(key=lambda pair: not pair[1].verdict)
    standing = (item for item, note in items if item.text and not note.deleted and records.stands(item.source))
    notes = list(islice(standing, NOTES))
    recent = records.latest_sessions(max(limit, RECENT))
    sessions, commands = recent[:limit], usual_commands(records, recent, COMMANDS)
    parts = [
        *_section("Notes", (f"- {shortened(one.text, 300)} ({printed_id(one.source.subject)})" for one in notes)),
        *(_session(results.digest(digest_of(records, source))) for source in sessions),
        *_section("Commands that work", (f"- `{shortened(command, 140)}`" for command in commands)),
        *_lessons(records, results, recent, INSIGHTS),
    ]
    title = ", ".join(project.name for project in records.scope.projects or ()) or "Recent work"
    return _document(title, parts, [*(note.source for note in notes), *sessions])


def of_topic(records: Records, results: Results, topic: str, now: int, limit: int) -> Document:
    hits = engine.search(records.index, Request(topic, now, records.scope, limit=limit + 2, rerank=False)).hits
    notes = [hit for hit in hits if hit.source.kind != CHUNK]
    sessions = [hit for hit in hits if hit.source.kind == CHUNK][:limit]
    mark_changed(records.index, records.scope.visibility, sessions)
    noted = (" ".join([f"- {one.snippet} ({one.id})", *one.marks]) for one in map(results.hit, notes))
    parts, words = list(_section("Notes", noted)), list(dict.fromkeys(stems(topic)))
    for hit in sessions:
        events = records.walk.tail(hit.source.id, TOPIC_EVENTS)
        found = digest_of(records, hit.source, events[-TAIL:])
        turn = records.walk.turn(At(*located(hit.at)))
        closing = prose.gist(prose.closing_reply(turn), 320)
        outcome = closing if prose.is_about(closing, words) else found.conclusion
        reasons = [one for one in prose.reasons(events + turn, REASONS, words) if one[:60] not in outcome]
        found = replace(found, latest="", conclusion=outcome, decisions=reasons, open=[], commands=[])
        digest = results.digest(found, hit.marks)
        parts.append(_session(digest, f"- **Match ({hit.matched}):** {hit.snippet}"))
    parts += _lessons(records, results, (hit.source for hit in sessions), INSIGHTS, words)
    return _document(shortened(topic, 100), parts, (hit.source for hit in notes + sessions))


def _exchanges(events: list[Event]) -> Iterator[str]:
    starts = [number for number, event in enumerate(events) if event.kind == PROMPT]
    turns = list(zip(starts, [*starts[1:], len(events)], strict=False))
    if len(turns) > MAX_TURNS:
        yield f"The first turn and the last {MAX_TURNS - 1}, of {len(turns)}.\n"
        del turns[1 : 1 - MAX_TURNS]
    for start, end in turns:
        yield f"- **Asked:** {prose.request(events[start].text, SAID)}"
        if reply := prose.gist(prose.closing_reply(events[start:end]), SAID):
            yield f"  **Answer:** {reply}"


def of_session(records: Records, results: Results, source: Source, *more: str) -> Document:
    digest = results.digest(digest_of(records, source, records.walk.tail(source.id, None)))
    parts = [
        f"{_facts(digest)}\n\n" + "".join(f"- **Note:** {mark}\n" for mark in digest.marks) + digest.markdown,
        *_lessons(records, results, [source], INSIGHTS),
    ]
    return _document(shortened(source.title or digest.task, 80), [*parts, *more], [source])


def shared(records: Records, results: Results, source: Source, redact: Callable[[str], str]) -> Document:
    records = Records(records.index, records.scope, redact)
    conversation = _section("Conversation", _exchanges(records.walk.tail(source.id, None)))
    document = of_session(records, results, source._replace(title=""), *conversation)
    return Document(HOME_FOLDER.sub("~", redact(document.markdown)), document.ids)


def session_named(records: Records, name: str) -> Source | None:
    """Return the session that a topic names, if it is an id rather than a word that looks like the start of one."""
    try:
        source = records.index.resolve(name.partition(":")[0], records.within(projects=None).scope)
    except PeerError:
        return None
    return source if source.kind == CHUNK and (len(name) >= ID_LENGTH - 4 or name == source.session) else None
