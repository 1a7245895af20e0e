"""Answers about files: who worked on one and why, what it held before, and which ones a topic touched."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.sessions import CHUNK, EDIT, PROMPT, REPLY, Event
from index.answers import prose
from index.answers.names import Kind
from index.answers.records import Records, Trace
from index.answers.walking import At
from index.passages import NOTE, located, locator
from index.search import engine
from index.search.request import Request
from index.search.texts import Texts
from index.sources import Source
from index.wording import shortened
from index.words import stems

MAX_TRACES, TOPIC_SESSIONS, MAX_LOOK_BACK = 5000, 6, 600
FEW_FILES = 2  # what a turn decided is about a file that it does not name only if it edited no more than these
READ_WEIGHT, NAME_WEIGHT = 0.2, 6.0


class Wanted(NamedTuple):
    path: str
    exact: bool = False  # from the root of the scope's project; else any path with this ending will do


@dataclass
class Visit:
    """What one session had to do with a file."""

    source: Source
    time: int
    path: str
    edits: int
    action: str  # edited, read or mentioned
    asked: str
    said: str
    event: int | None


@dataclass
class Touched:
    path: str
    source: Source  # the best session about the topic that touched it
    sessions: int = 0
    edits: int = 0
    score: float = 0


def paths_meant(records: Records, wanted: Wanted) -> dict[int, str]:
    """Return the recorded paths of a file, which include those in a project's other checkouts."""
    path = wanted.path
    named = records.names(Kind.FILE, [PurePosixPath(path).name or path])
    if wanted.exact:
        evidence = [one for project in records.scope.projects or () for one in project.evidence]
        folders = {folder for one in evidence for folder in one.folders}
        whole = {f"{folder}/{path}" for folder in folders}
        return {
            name: key
            for name, key in named.items()
            if key == path or key in whole or any(f"{folder}/{key}" in whole for folder in folders)
        }
    longer = {name: key for name, key in named.items() if f"/{key}".endswith(f"/{path.lstrip('/')}")}
    shorter = {name: key for name, key in named.items() if path.startswith("/") and path.endswith(f"/{key}")}
    longest = max(shorter.values(), key=len, default="")
    return longer | {name: key for name, key in shorter.items() if key == longest}


def asked_before(records: Records, at: At) -> str:
    earlier = islice(records.walk.backward(At(at.arrival, at.number + 1)), MAX_LOOK_BACK)
    return next((prose.request(event.text) for _, event in earlier if prose.is_task(event)), "")


def _naming(sentences: Iterator[str], path: str) -> Iterator[str]:
    name = PurePosixPath(path).name
    return (one for one in sentences if name in one and not one[: one.index(name)][-1:].replace("_", "a").isalnum())


def _decisions(texts: Iterable[str]) -> Iterator[str]:
    found = prose.telling(texts, prose.DECIDING, prose.BECAUSE)
    return (one for one in found if prose.DECIDING.search(one) or not prose.PASSING.search(one))


def decision_in(turn: Sequence[Event], path: str) -> str:
    """Return the sentence of a turn that gives a reason or a rule for a file."""
    said = [event.text for event in reversed(turn) if event.kind == REPLY]
    name = PurePosixPath(path).name
    about = (text for text in said if name in text)
    if named := next(_naming(_decisions(about), path), ""):
        return named
    edited = {event.path for event in turn if event.kind == EDIT}
    few = path in edited and len(edited) <= FEW_FILES
    return next(_decisions(said[:1]), "") if few else ""


def _said_about(turn: Sequence[Event], path: str) -> str:
    closing = prose.closing_reply(turn)
    named = (one for one in _naming(prose.sentences(closing), path) if len(one) > len(path) + prose.SHORTEST)
    return decision_in(turn, path) or shortened(next(named, ""), 240) or prose.gist(closing)


def _mentions(records: Records, path: str, limit: int) -> Iterator[Visit]:
    name, texts = PurePosixPath(path).name, Texts(records.index)
    phrase = name.replace('"', " ")
    for source, at in records.passages(f'"{phrase}"', (PROMPT, REPLY, NOTE), 8 * limit):
        for part in texts.parts(source, locator(*at)):
            if said := next(_naming(prose.sentences(part.text), path), ""):
                said = shortened(said, 240)
                yield Visit(source, source.ended, path, 0, "mentioned", source.title, said, part.event)


def visits(records: Records, wanted: Wanted, limit: int) -> tuple[list[Visit], int]:
    """Return the sessions that edited a file, then those that read it or spoke of it; and how many touched it."""
    paths = paths_meant(records, wanted)
    by_source: dict[int, list[Trace]] = {}
    for trace in records.originals(records.traces(paths, limit=MAX_TRACES)):
        by_source.setdefault(trace.source, []).append(trace)
    found = []
    for traces in sorted(by_source.values(), key=lambda traces: not any(trace.state for trace in traces))[:limit]:
        last = max(traces, key=lambda trace: trace.state)
        if event := records.walk.event(last.at):
            source, edits = records.source(last.source), sum(trace.state for trace in traces)
            said = _said_about(records.walk.turn(last.at), paths[last.name])
            asked = asked_before(records, last.at) or source.title
            action = "edited" if edits else "read"
            found.append(Visit(source, event.time or last.time, paths[last.name], edits, action, asked, said, event.id))
    known = {visit.source.subject for visit in found}
    for visit in _mentions(records, wanted.path, limit) if len(by_source) < limit else ():
        if visit.source.subject not in known:
            known.add(visit.source.subject)
            found.append(visit)
    return found[:limit], max(len(by_source), len(found))


def replaced_spans(records: Records, wanted: Wanted) -> Iterator[tuple[Source, Event]]:
    """Yield the edits of a file that replaced something, or wrote it whole; the latest first."""
    for trace in records.originals(records.traces(paths_meant(records, wanted), state=True)):
        if (event := records.walk.event(trace.at)) and event.kind == EDIT and (event.old or event.text):
            yield records.source(trace.source), event


def lost_by(edit: Event) -> str:
    """Return the lines that an edit took away, without those that only marked its place. If none, its whole span."""
    kept, span = set(edit.text.splitlines()), edit.old or edit.text
    return "\n".join(line for line in span.splitlines() if line not in kept) or span


def _sessions_about(records: Records, topic: str, now: int) -> list[tuple[Source, At]]:
    """Words that were said together are found fastest. A question, or anything else, takes a whole search."""
    best: dict[bytes, tuple[Source, At]] = {}
    for source, at in () if topic.endswith("?") else records.passages(topic, (PROMPT, REPLY), 8 * TOPIC_SESSIONS):
        best.setdefault(source.subject, (source, at))
    if len(best) >= TOPIC_SESSIONS:
        return list(best.values())[:TOPIC_SESSIONS]
    request = Request(topic, now, records.within(kinds=[CHUNK]).scope, limit=TOPIC_SESSIONS, rerank=False)
    return [(hit.source, At(*located(hit.at))) for hit in engine.search(records.index, request).hits]


def files_about(records: Records, topic: str, now: int) -> list[Touched]:
    """Rank the files of the sessions about a topic. Those touched in the matching turn, or named like it, lead."""
    sessions = _sessions_about(records, topic, now)
    traces = records.originals(records.traces_in((source.id for source, _ in sessions), Kind.FILE))
    paths, words = records.keys({trace.name for trace in traces}), set(stems(topic))
    found: dict[int, Touched] = {}
    for rank, (source, at) in enumerate(sessions):
        own = [trace for trace in traces if trace.source == source.id]
        edits = Counter(trace.name for trace in own if trace.state)
        near = {event.path for event in records.walk.turn(at)}
        names = dict.fromkeys(trace.name for trace in own)
        for name in names:
            touched = found.setdefault(name, Touched(paths[name], source))
            weight = (1 + math.log(edits[name]) if edits[name] else READ_WEIGHT) * (3 if paths[name] in near else 1)
            touched.score += weight / math.sqrt(len(names) * (rank + 1))
            touched.sessions += 1
            touched.edits += edits[name]
    for touched in found.values():
        touched.score *= 1 + NAME_WEIGHT * sum(word in touched.path.lower() for word in words) / max(len(words), 1)
    # What lies outside the project, such as an agent's plan, comes last.
    return sorted(found.values(), key=lambda touched: (touched.path.startswith("/"), -touched.score, touched.path))
