"""Marks a hit whose decision was undone later, and quotes the sentence that says so. Finding none proves nothing."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tantivy import Query

from crdt.sessions import CHUNK, PROMPT, REPLY
from index.answers.records import Records
from index.core.formatting import local_day
from index.core.ids import event_name, printed_id
from index.core.indexed_texts import CODES, DIALOGUE
from index.core.scope import Scope
from index.core.sources import SUBAGENT, Source
from index.core.text import PASSAGE, Snapshot, any_of, between, flat, phrase, within
from index.extract.undoing import (
    USUAL_VERB_STEMS,
    VERB_STEMS,
    Account,
    Undoing,
    undoings_in,
)
from index.reader.texts import Texts
from index.search.matching import filters_of
from index.search.request import Hit, Request

# These bound the work for one hit, since every search does it.
MAX_TERMS = 12
MAX_ASKED_TERMS = 3
MAX_FOUND = 20  # later passages
MAX_READ = 5
VERB_DISTANCE = 4  # words between a verb and a term

PLACE_OF_EVENT = "SELECT time, position FROM passages WHERE source = ? AND key = ?"
PASSAGE_END = "SELECT end FROM passages WHERE source = ? AND position = ? AND start = ?"
PROMPT_BETWEEN = (
    f"SELECT 1 FROM passages WHERE source = ? AND position > ? AND position <= ? AND kind = {CODES[PROMPT]}"
)


class Shown(NamedTuple):
    """A text that a hit shows."""

    account: Account
    time: int
    position: int


class Later(NamedTuple):
    """A passage that may undo it. The fields are those of the text index."""

    source: int
    at: int
    start: int
    time: int
    position: int


def _shown_by(texts: Texts, hit: Hit, query: str) -> Iterator[Shown]:
    messages = [(one.kind, one.text, one.event) for one in hit.passages] or [(hit.matched, hit.snippet, hit.event)]
    for kind, text, event in messages:
        if kind in DIALOGUE:
            time, position = texts.view.db.execute(PLACE_OF_EVENT, (hit.source.id, event)).fetchone() or (hit.time, 0)
            yield Shown(Account(text, hit.source.title, query), time or hit.time, position)


def _passage_query(snapshot: Snapshot, shown: list[Shown]) -> Query:
    """Match passages with a verb of undoing and a rare word of what was done, best where the two stand together."""
    asked = {stem for one in shown for stem in one.account.asked}
    done = {stem for one in shown for stem in one.account.objects}
    counts = {stem: snapshot.frequency(PASSAGE, stem) for stem in (asked | done).difference(VERB_STEMS)}
    by_rarity = sorted((stem for stem in counts if counts[stem] > 1), key=lambda stem: (counts[stem], stem))
    chosen = [stem for stem in by_rarity if stem in asked][:MAX_ASKED_TERMS]
    chosen += [stem for stem in by_rarity if stem not in chosen][: MAX_TERMS - len(chosen)]
    anywhere, after_verb = [], []
    for stem in chosen:
        weight = snapshot.rarity(counts[stem])
        phrases = (phrase(PASSAGE, [verb, stem], VERB_DISTANCE) for verb in USUAL_VERB_STEMS)
        anywhere.append(flat(phrase(PASSAGE, [stem]), weight))
        after_verb.append(flat(any_of(phrases), weight))
    # Only the rarest word counts, since a sum would favour the passages that retell the shown one.
    query = any_of([Query.disjunction_max_query(anywhere), *after_verb])
    return within(query, [any_of(phrase(PASSAGE, [verb]) for verb in VERB_STEMS)])


def _later_passages(snapshot: Snapshot, filters: list[Query], shown: list[Shown]) -> list[Later]:
    after = between("time", min(one.time for one in shown) + 1)
    found = snapshot.best(within(_passage_query(snapshot, shown), [*filters, after]), MAX_FOUND)
    addresses = [address for _, address in found]
    return list(map(Later, *(snapshot.column(field, addresses) for field in Later._fields)))


def _follows(records: Records, hit: Hit, shown: Shown, later: Later) -> bool:
    """Tell whether a passage comes after a shown text. What one turn does and undoes was never a decision."""
    if later.source != hit.source.id:
        return later.time > shown.time
    return bool(records.db.execute(PROMPT_BETWEEN, (later.source, shown.position, later.position)).fetchone())


def _undoings(texts: Texts, source: Source, later: Later) -> Iterator[tuple[Undoing, int]]:
    """Yield what a passage says was undone, each with the id of its event."""
    row = texts.view.db.execute(PASSAGE_END, (later.source, later.position, later.start)).fetchone()
    for kind, text, event in texts.parts(source, later.at):
        if row and event is not None:
            may_order = kind == PROMPT and source.relation != SUBAGENT
            yield from ((undoing, event) for undoing in undoings_in(text[later.start : row[0]], may_order=may_order))


def _mark(texts: Texts, records: Records, filters: list[Query], hit: Hit, query: str) -> str:
    every_shown = list(_shown_by(texts, hit, query))
    if not every_shown:
        return ""
    candidates = (
        (later, earlier)
        for later in _later_passages(texts.view.text.snapshot, filters, every_shown)
        if (earlier := [shown for shown in every_shown if _follows(records, hit, shown, later)])
    )
    for later, earlier in islice(candidates, MAX_READ):
        source = records.source(later.source)
        for undoing, event in _undoings(texts, source, later):
            # A passage tells of many things, and a mark about another than was asked for would mislead.
            accounts = [shown.account for shown in earlier if not shown.account.asked.isdisjoint(undoing.thing)]
            if any(account.is_overturned_by(undoing) for account in accounts) and records.is_current(source):
                where = f"{printed_id(source.subject)}:{event_name(event)}"
                return f'reversed later, on {local_day(later.time)} ({where}): "{undoing.quote}"'
    return ""


def mark_reversed(texts: Texts, hits: Sequence[Hit], query: str) -> bool:
    """Mark hits, by their passages or else their snippets. Return whether any was marked."""
    view = texts.view
    by_project: dict[str, tuple[Records, list[Query]]] = {}
    projects = view.projects
    is_any_marked = False
    for hit in hits:
        project = projects.at(hit.source.place)
        if not (project and hit.time):
            continue
        if project.id not in by_project:
            scope = Scope([project], kinds=[CHUNK])
            filters = filters_of(view, Request("", 0, scope, parts=[PROMPT, REPLY]))
            by_project[project.id] = Records(view, scope), filters.visible
        if mark := _mark(texts, *by_project[project.id], hit, query):
            hit.marks.append(mark)
            is_any_marked = True
    return is_any_marked
