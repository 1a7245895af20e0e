"""Answers about files: who worked on one and why, what it held before, and which ones a topic touched."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from crdt.sessions import CHUNK, EDIT, PROMPT, REPLY, Event
from index.answers.records import Records, WorkRecord
from index.core.formatting import shortened
from index.core.indexed_texts import NOTE, located, locator
from index.core.sources import Source
from index.core.tokenizer import stems
from index.extract import prose
from index.extract.event_reader import EventRef
from index.extract.names import Kind
from index.reader.texts import Texts
from index.search import engine
from index.search.request import Request

MAX_RECORDS = 5000
TOPIC_SESSIONS = 6
MAX_LOOK_BACK = 600
FEW_FILES = 2  # what a turn decided is about a file that it does not name only if it edited no more than these
READ_WEIGHT = 0.2
MATCHING_TURN_WEIGHT = 3
NAME_WEIGHT = 6.0


class WantedFile(NamedTuple):
    """The file that a question is about."""

    path: str
    exact: bool = False  # whether it is from the project's root; if not, any path with this ending will do


@dataclass
class FileSession:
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
class TopicFile:
    """A file that the sessions about a topic touched."""

    path: str
    source: Source  # the best session about the topic that touched it
    sessions: int = 0
    edits: int = 0
    score: float = 0


def _recorded_paths(records: Records, wanted: WantedFile) -> dict[int, str]:
    """Return the names and paths under which a file is recorded, also in a project's other checkouts."""
    path = wanted.path
    similar = records.names_with(Kind.FILE, [PurePosixPath(path).name or path])
    if wanted.exact:
        places = [place for project in records.scope.projects or () for place in project.evidence]
        folders = {folder for place in places for folder in place.folders}
        absolute = {f"{folder}/{path}" for folder in folders}

        def is_same(key: str) -> bool:
            return key == path or key in absolute or any(f"{folder}/{key}" in absolute for folder in folders)

        return {name: key for name, key in similar.items() if is_same(key)}
    paths = {name: key for name, key in similar.items() if f"/{key}".endswith(f"/{path.lstrip('/')}")}
    if path.startswith("/"):  # it may be recorded as a relative path, of which the longest is the likeliest
        longest = max((key for key in similar.values() if path.endswith(f"/{key}")), key=len, default=None)
        paths |= {name: key for name, key in similar.items() if key == longest}
    return paths


def _request_before(records: Records, at: EventRef) -> str:
    earlier = islice(records.reader.backward(EventRef(at.arrival, at.number + 1)), MAX_LOOK_BACK)
    return next((prose.request(event.text) for _, event in earlier if prose.is_task(event)), "")


def _naming_file(sentences: Iterable[str], path: str) -> Iterator[str]:
    """Yield the sentences that have a file's name, and not as the end of a longer name."""
    name = PurePosixPath(path).name
    for sentence in sentences:
        if name in sentence:
            before = sentence[: sentence.index(name)][-1:]
            if not (before.isalnum() or before == "_"):
                yield sentence


def _decisions(texts: Iterable[str]) -> Iterator[str]:
    """Yield the sentences that state a decision, or a reason that will still hold later."""
    sentences = prose.telling(texts, prose.DECIDING, prose.BECAUSE)
    return (sentence for sentence in sentences if prose.DECIDING.search(sentence) or not prose.PASSING.search(sentence))


def decision_in(turn: Sequence[Event], path: str) -> str:
    """Return the sentence of a turn that gives a reason or a rule for a file."""
    replies = [event.text for event in reversed(turn) if event.kind == REPLY]
    name = PurePosixPath(path).name
    about = (text for text in replies if name in text)
    if named := next(_naming_file(_decisions(about), path), ""):
        return named
    edited = {event.path for event in turn if event.kind == EDIT}
    if path in edited and len(edited) <= FEW_FILES:
        return next(_decisions(replies[:1]), "")
    return ""


def _said_about(turn: Sequence[Event], path: str) -> str:
    """Return a turn's decision about a file, or else its closing words about it, or else the gist of those."""
    if decision := decision_in(turn, path):
        return decision
    closing = prose.closing_reply(turn)
    for sentence in _naming_file(prose.sentences(closing), path):
        if len(sentence) > len(path) + prose.SHORTEST:
            return shortened(sentence, 240)
    return prose.gist(closing)


def _mentions(records: Records, path: str, limit: int) -> Iterator[FileSession]:
    texts = Texts(records.view)
    phrase = PurePosixPath(path).name.replace('"', " ")
    for source, at in records.passages(f'"{phrase}"', (PROMPT, REPLY, NOTE), 8 * limit):
        for part in texts.parts(source, locator(*at)):
            if said := next(_naming_file(prose.sentences(part.text), path), ""):
                said = shortened(said, 240)
                yield FileSession(source, source.ended, path, 0, "mentioned", source.title, said, part.event)


def _file_session(records: Records, touches: list[WorkRecord], paths: dict[int, str]) -> FileSession | None:
    """Describe one session by its last edit of a file, or else its last read. Return None if that is erased."""
    last = max(touches, key=lambda touch: touch.state)
    event = records.reader.event(last.at)
    if not event:
        return None
    source = records.source(last.source)
    edits = sum(touch.state for touch in touches)
    return FileSession(
        source=source,
        time=event.time or last.time,
        path=paths[last.name],
        edits=edits,
        action="edited" if edits else "read",
        asked=_request_before(records, last.at) or source.title,
        said=_said_about(records.reader.turn(last.at), paths[last.name]),
        event=event.id,
    )


def sessions_of_file(records: Records, wanted: WantedFile, limit: int) -> tuple[list[FileSession], int]:
    """Return the sessions that edited a file, then those that read it or spoke of it; and how many there are."""
    paths = _recorded_paths(records, wanted)
    by_source: dict[int, list[WorkRecord]] = {}
    for touch in records.originals(records.named(paths, limit=MAX_RECORDS)):
        by_source.setdefault(touch.source, []).append(touch)
    editors_first = sorted(by_source.values(), key=lambda touches: not any(touch.state for touch in touches))
    sessions = list(filter(None, (_file_session(records, touches, paths) for touches in editors_first[:limit])))
    if len(by_source) < limit:
        known = {session.source.subject for session in sessions}
        for session in _mentions(records, wanted.path, limit):
            if session.source.subject not in known:
                known.add(session.source.subject)
                sessions.append(session)
    return sessions[:limit], max(len(by_source), len(sessions))


def replaced_spans(records: Records, wanted: WantedFile) -> Iterator[tuple[Source, Event]]:
    """Yield the edits of a file that replaced something, or wrote it whole; the latest first."""
    for record in records.originals(records.named(_recorded_paths(records, wanted), state=True)):
        event = records.reader.event(record.at)
        if event and event.kind == EDIT and (event.old or event.text):
            yield records.source(record.source), event


def lost_by(edit: Event) -> str:
    """Return the lines that an edit took away, or its whole span if it only added some."""
    kept = set(edit.text.splitlines())
    span = edit.old or edit.text
    return "\n".join(line for line in span.splitlines() if line not in kept) or span


def _sessions_about(records: Records, topic: str, now: int) -> list[tuple[Source, EventRef]]:
    """Return the best sessions and their passages. A whole search is slow, so keywords are tried first."""
    best: dict[bytes, tuple[Source, EventRef]] = {}
    if not topic.endswith("?"):
        for source, at in records.passages(topic, (PROMPT, REPLY), 8 * TOPIC_SESSIONS):
            best.setdefault(source.subject, (source, at))
    if len(best) >= TOPIC_SESSIONS:
        return list(best.values())[:TOPIC_SESSIONS]
    request = Request(topic, now, records.within(kinds=[CHUNK]).scope, limit=TOPIC_SESSIONS, rerank=False)
    return [(hit.source, EventRef(*located(hit.at))) for hit in engine.search(records.view, request).hits]


def files_about(records: Records, topic: str, now: int) -> list[TopicFile]:
    """Rank the files of the sessions about a topic. Those touched in the matching turn, or named like it, lead."""
    sessions = _sessions_about(records, topic, now)
    touches = records.originals(records.in_sources((source.id for source, _ in sessions), Kind.FILE))
    paths = records.keys({touch.name for touch in touches})
    words = set(stems(topic))
    files: dict[int, TopicFile] = {}
    for rank, (source, at) in enumerate(sessions):
        own = [touch for touch in touches if touch.source == source.id]
        edits = Counter(touch.name for touch in own if touch.state)
        in_turn = {event.path for event in records.reader.turn(at)}
        names = dict.fromkeys(touch.name for touch in own)
        for name in names:
            file = files.setdefault(name, TopicFile(paths[name], source))
            weight = 1 + math.log(edits[name]) if edits[name] else READ_WEIGHT
            if paths[name] in in_turn:
                weight *= MATCHING_TURN_WEIGHT
            file.score += weight / math.sqrt(len(names) * (rank + 1))
            file.sessions += 1
            file.edits += edits[name]
    for file in files.values():
        file.score *= 1 + NAME_WEIGHT * sum(word in file.path.lower() for word in words) / max(len(words), 1)
    # What lies outside the project, such as an agent's plan, comes last.
    return sorted(files.values(), key=lambda file: (file.path.startswith("/"), -file.score, file.path))
