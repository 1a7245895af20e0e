"""The text index: one tantivy document for each passage, with none of its text stored."""

import json
import math
import tempfile
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import tantivy
from tantivy import Document, FieldType, Occur, Query

from index.passages import CODES, LAST_SAID, Passage, locator
from index.words import inner_words, plain_analyzer, spaced, stem_analyzer

SAID, STEMS, WORK = "said", "stems", "work"
WRITER_MEMORY = 48_000_000
MAX_SPLIT_WORK = 600  # characters of a tool call in which identifiers are split; the substring tier finds the rest


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field(SAID, tokenizer_name="plain")
    builder.add_text_field(WORK, tokenizer_name="plain")
    builder.add_text_field(STEMS, tokenizer_name="stems", index_option="freq")
    for name in "owner", "source", "kind":
        builder.add_integer_field(name, indexed=True, fast=True)
    for name in "at", "key", "time", "position", "length":
        builder.add_integer_field(name, fast=True)
    return builder.build()


SCHEMA = _schema()


def phrase(field: str, terms: Sequence[str]) -> Query:
    if len(terms) == 1:
        return Query.term_query(SCHEMA, field, terms[0], index_option="freq")
    return Query.phrase_query(SCHEMA, field, list(terms))


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def all_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def within(query: Query, filters: Sequence[Query]) -> Query:
    """Narrow a query without changing its scores."""
    return all_of([query, *(flat(one, 0) for one in filters)]) if filters else query


def without(query: Query, unwanted: Query) -> Query:
    return Query.boolean_query([(Occur.Must, query), (Occur.MustNot, unwanted)])


def boosted(query: Query, boost: float) -> Query:
    return Query.boost_query(query, boost)


def flat(query: Query, score: float) -> Query:
    return Query.const_score_query(query, score)


def containing(field: str, part: str) -> Query:
    """Match the terms that hold a part, which has only letters and digits."""
    return Query.regex_query(SCHEMA, field, f".*{part}.*")


def near(field: str, term: str, edits: int) -> Query:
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
    def said(self) -> int:
        """How many passages are dialogue."""
        return self.count(among("kind", range(LAST_SAID + 1)))

    def frequency(self, field: str, term: str) -> int:
        return self.searcher.doc_freq(field, term)

    def best(self, query: Query, limit: int) -> list[tuple[float, tantivy.DocAddress]]:
        return self.searcher.search(query, limit, count=False).hits

    def count(self, query: Query) -> int:
        return int(self.searcher.search(query, 1, order_by_field="kind").count)  # type: ignore[attr-defined]

    def column(self, field: str, addresses: list[tantivy.DocAddress]) -> list[Any]:
        return self.searcher.fast_field_values(field, addresses)

    def distinct(self, query: Query, field: str) -> list[int]:
        request = {"found": {"terms": {"field": field, "size": 60_000, "segment_size": 60_000}}}
        return [bucket["key"] for bucket in self.searcher.aggregate(query, request)["found"]["buckets"]]

    def weight(self, field: str, terms: Sequence[str]) -> float:
        """Return the inverse document frequency by which tantivy multiplies a term's or a phrase's score."""
        counts = (self.searcher.doc_freq(field, term) for term in terms)
        return sum(math.log(1 + (self.slots - count + 0.5) / (count + 0.5)) for count in counts)


class Text:
    def __init__(self, folder: Path, *, read_only: bool = False) -> None:
        self._links = None
        if read_only:
            # tantivy takes a lock file even to read, so it is shown the files through a folder that it can write.
            self._links = tempfile.TemporaryDirectory(prefix="peer-", ignore_cleanup_errors=True)
            links = Path(self._links.name)
            (links / "meta.json").write_bytes((folder / "meta.json").read_bytes())
            for file in folder.iterdir():
                if file.name != "meta.json" and not file.name.startswith("."):
                    (links / file.name).symlink_to(file.absolute())
            folder = links
        self.folder = folder
        self.index = tantivy.Index(SCHEMA, str(folder))
        self.index.config_reader("manual")
        self.index.register_tokenizer("plain", plain_analyzer())
        self.index.register_tokenizer("stems", stem_analyzer())
        self.reload()

    def reload(self) -> None:
        while True:
            meta = self._meta()
            self.index.reload()
            if meta == self._meta():  # else a merge ended in between
                break
        self.stamp = int(meta["opstamp"])
        self.snapshot = Snapshot(self.index.searcher(), sum(segment["max_doc"] for segment in meta["segments"]))

    def _meta(self) -> Any:
        return json.loads((self.folder / "meta.json").read_bytes())


class TextWriter:
    def __init__(self, text: Text) -> None:
        self._writer = text.index.writer(WRITER_MEMORY, 1)
        self.changed = False

    def add(self, owner: int, source: int, passages: Iterable[Passage]) -> None:
        for at, key, kind, time, position, text, output in passages:
            document, code = Document(), CODES[kind]
            add_text, add_integer = document.add_text, document.add_integer
            text = spaced(text)
            if code <= LAST_SAID:
                text = f"{text}\n{inner_words(text)}"
                add_text(SAID, text)
                add_text(STEMS, text)
            else:
                add_text(WORK, text)
                add_text(WORK, inner_words(text[:MAX_SPLIT_WORK]))
            if output:
                add_text(WORK, spaced(output))
            add_integer("owner", owner)
            add_integer("source", source)
            add_integer("kind", code)
            add_integer("at", at)
            add_integer("key", key)
            add_integer("time", time)
            add_integer("position", position)
            add_integer("length", len(text) + len(output))
            self._writer.add_document(document)
            self.changed = True

    def drop(self, source: int) -> None:
        self._writer.delete_documents_by_term("source", source)
        self.changed = True

    def drop_after(self, arrival: int) -> None:
        self._writer.delete_documents_by_query(between("at", locator(arrival + 1)))
        self.changed = True

    def commit(self) -> int:
        self.changed = False
        return self._writer.commit()

    def close(self) -> None:
        self._writer.wait_merging_threads()
