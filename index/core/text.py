"""The text index: a tantivy document for each indexed text and each passage, with none of the text stored.

A message that is a single passage has one document for both.
"""

import json
import math
import tempfile
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tantivy
from tantivy import Document, FieldType, Occur, Query

from index.core.indexed_texts import CODES, DIALOGUE, IndexedText, locator
from index.core.tokenizer import inner_words, plain_analyzer, spaced, stem_analyzer

# The text fields: the words of a message, their stems, the words of a tool call with its output, and a passage's stems.
SAID, STEMS, WORK, PASSAGE = "said", "stems", "work", "passage"
# The integer fields. Only the first three are indexed.
NUMBERS = "owner", "source", "kind", "at", "key", "time", "position", "length", "start"
NO_PASSAGE = -1  # the `start` of a document that is none
META = "meta.json"
WRITER_MEMORY = 48_000_000
SMALLEST_MEMORY = 200  # passages; in fewer, a word's frequency says little
KEYS_AT_ONCE = 50_000
MAX_SPLIT_WORK = 600  # characters of a tool call in which identifiers are split; a substring search finds the rest


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(SAID, tokenizer_name="plain")
    builder.add_text_field(WORK, tokenizer_name="plain")
    builder.add_text_field(STEMS, tokenizer_name="stems", index_option="freq")
    builder.add_text_field(PASSAGE, tokenizer_name="stems")
    for name in NUMBERS[:3]:
        builder.add_integer_field(name, indexed=True, fast=True)
    for name in NUMBERS[3:]:
        builder.add_integer_field(name, fast=True)
    return builder.build()


SCHEMA = _schema()


def phrase(field: str, terms: Sequence[str], slop: int = 0) -> Query:
    if len(terms) == 1:
        return Query.term_query(SCHEMA, field, terms[0], index_option="freq")
    return Query.phrase_query(SCHEMA, field, list(terms), slop)


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def all_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def within(query: Query, filters: Sequence[Query]) -> Query:
    """Narrow a query without changing its scores."""
    if not filters:
        return query
    return all_of([query, *(flat(condition, 0) for condition in filters)])


def without(query: Query, unwanted: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, unwanted)])


def boosted(query: Query, boost: float) -> Query:
    return Query.boost_query(query, boost)


def flat(query: Query, score: float) -> Query:
    """Give all of a query's matches the same score."""
    return Query.const_score_query(query, score)


def containing(field: str, part: str) -> Query:
    """Match the terms that contain `part`, which must have only letters and digits."""
    return Query.regex_query(SCHEMA, field, f".*{part}.*")


def near(field: str, term: str, edits: int) -> Query:
    """Match the terms that are within so many edits of a term."""
    return Query.fuzzy_term_query(SCHEMA, field, term, edits)


def among(field: str, values: Iterable[int]) -> Query:
    return Query.term_set_query(SCHEMA, field, list(values))


def between(field: str, low: int, high: int = (1 << 63) - 1) -> Query:
    return Query.range_query(SCHEMA, field, FieldType.Integer, low, high)


class Snapshot:
    """The text index as of one commit."""

    def __init__(self, searcher: tantivy.Searcher, slots: int) -> None:
        self.searcher = searcher
        self.slots = slots  # documents, counting the deleted ones that tantivy's own statistics still include

    @cached_property
    def passage_count(self) -> int:
        return self.count(between("start", 0))

    def rarity(self, passages: int) -> float:
        """Return the weight of a term that occurs in so many passages."""
        return math.log(1 + max(self.passage_count, SMALLEST_MEMORY) / (passages + 0.5))

    def frequency(self, field: str, term: str) -> int:
        """Return how many documents hold a term."""
        return self.searcher.doc_freq(field, term)

    def best(self, query: Query, limit: int) -> list[tuple[float, tantivy.DocAddress]]:
        return self.searcher.search(query, limit, count=False).hits

    def count(self, query: Query) -> int:
        return int(self.searcher.search(query, 1, order_by_field="kind").count)  # type: ignore[attr-defined]

    def column(self, field: str, addresses: list[tantivy.DocAddress]) -> list[Any]:
        """Return each document's value in an integer field."""
        return self.searcher.fast_field_values(field, addresses)

    def distinct(self, query: Query, field: str) -> list[int]:
        """Return the values that a query's matches have in an integer field, up to 60,000 of them."""
        request = {"found": {"terms": {"field": field, "size": 60_000, "segment_size": 60_000}}}
        return [bucket["key"] for bucket in self.searcher.aggregate(query, request)["found"]["buckets"]]

    def owners_of_keys(self, keys: Container[int]) -> set[int]:
        """Return the owners of the texts with any of these keys. Keys are not indexed, so all of them are read."""
        owners: set[int] = set()
        width = (1 << 64) // (self.slots // KEYS_AT_ONCE + 1) + 1  # keys are hashes, so they are evenly spread
        for low in range(-(1 << 63), 1 << 63, width):
            query = between("key", low, min(low + width, 1 << 63) - 1)
            addresses = [address for _, address in self.best(query, self.count(query) or 1)]
            keyed = zip(addresses, self.column("key", addresses), strict=True)
            owners.update(self.column("owner", [address for address, key in keyed if key in keys]))
        return owners

    def weight(self, field: str, terms: Sequence[str]) -> float:
        """Return the inverse document frequency by which tantivy multiplies a term's or a phrase's score."""
        counts = (self.searcher.doc_freq(field, term) for term in terms)
        return sum(math.log(1 + (self.slots - count + 0.5) / (count + 0.5)) for count in counts)


def open_index(folder: Path) -> tantivy.Index:
    index = tantivy.Index(SCHEMA, str(folder))
    index.config_reader("manual")
    index.register_tokenizer("plain", plain_analyzer())
    index.register_tokenizer("stems", stem_analyzer())
    return index


def read_meta(folder: Path) -> Any:
    """Return tantivy's description of an index: its segments, and the number of its last commit."""
    return json.loads((folder / META).read_bytes())


class Text:
    """An open text index. `snapshot` and `stamp`, the commit's number, stay as they are until `reload`."""

    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self._links = None
        if read_only:
            # tantivy takes a lock file even to read, so it is shown the files through a folder that it can write.
            self._links = tempfile.TemporaryDirectory(prefix="peer-", ignore_cleanup_errors=True)
            links = Path(self._links.name)
            (links / META).write_bytes((folder / META).read_bytes())
            for file in folder.iterdir():
                if file.name != META and not file.name.startswith("."):
                    (links / file.name).symlink_to(file.absolute())
            folder = links
        self.folder = folder
        self.reopen()

    def reopen(self) -> None:
        """Open the folder anew, as is needed once its segments were changed without a writer."""
        self.index = open_index(self.folder)
        self.reload()

    def reload(self) -> None:
        while True:
            meta = read_meta(self.folder)
            self.index.reload()
            # Otherwise a merge ended meanwhile, and `meta` may not describe what was loaded.
            if meta == read_meta(self.folder):
                break
        self.stamp = int(meta["opstamp"])
        self.snapshot = Snapshot(self.index.searcher(), sum(segment["max_doc"] for segment in meta["segments"]))


def _with_inner_words(text: str) -> str:
    text = spaced(text)
    return f"{text}\n{inner_words(text)}"


def _numbered(owner: int, source: int, indexed: IndexedText, start: int) -> Document:
    """Return a document with the integer fields of a text, or of its passage at `start`."""
    document = Document()
    add_integer = document.add_integer
    add_integer("owner", owner)
    add_integer("source", source)
    add_integer("kind", CODES[indexed.kind])
    add_integer("at", indexed.at)
    add_integer("key", indexed.key)
    add_integer("time", indexed.time)
    add_integer("position", indexed.position)
    add_integer("length", len(indexed.text) + len(indexed.output))
    add_integer("start", start)
    return document


class TextWriter:
    """Adds and deletes documents. `changed` says whether anything is uncommitted."""

    def __init__(self, text: Text) -> None:
        self._writer = text.index.writer(WRITER_MEMORY, 1)
        self._is_open = True
        self.changed = False

    def add(self, owner: int, source: int, indexed: IndexedText, passages: Sequence[tuple[int, int]] = ()) -> None:
        """Add a text. One that is dialogue comes with the start and end of each of its passages."""
        document = _numbered(owner, source, indexed, 0 if len(passages) == 1 else NO_PASSAGE)
        if indexed.kind in DIALOGUE:
            words = _with_inner_words(indexed.text)
            document.add_text(SAID, words)
            document.add_text(STEMS, words)
            if len(passages) == 1:
                document.add_text(PASSAGE, words)
        else:
            text = spaced(indexed.text)
            document.add_text(WORK, text)
            document.add_text(WORK, inner_words(text[:MAX_SPLIT_WORK]))
        if indexed.output:
            document.add_text(WORK, spaced(indexed.output))
        self._writer.add_document(document)
        for start, end in passages if len(passages) > 1 else ():
            document = _numbered(owner, source, indexed, start)
            document.add_text(PASSAGE, _with_inner_words(indexed.text[start:end]))
            self._writer.add_document(document)
        self.changed = True

    def drop(self, source: int) -> None:
        self._writer.delete_documents_by_term("source", source)
        self.changed = True

    def drop_after(self, arrival: int) -> None:
        """Delete the documents of all the entries that arrived after this one."""
        self._writer.delete_documents_by_query(between("at", locator(arrival + 1)))
        self.changed = True

    def commit(self) -> int:
        """Commit, and return the commit's number."""
        self.changed = False
        return self._writer.commit()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._writer.wait_merging_threads()
