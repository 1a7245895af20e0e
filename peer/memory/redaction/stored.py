"""Finding secrets in entries that were stored under earlier rules. This reads the log and changes nothing."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from msgspec import msgpack

from crdt.assets import ASSET, PIECE, USE, Asset, Piece, Use
from crdt.entry import Entry
from crdt.errors import Malformed
from crdt.forgetting import attached
from crdt.items import copies_in, read_item
from crdt.keys import DeviceId
from crdt.messages import BROADCAST, Broadcast
from crdt.scrubs import unwrap
from crdt.secrets import Range
from crdt.sessions import CHUNK, Chunk
from crdt.store import Store
from peer.memory.redaction import shapes
from peer.memory.redaction.evidence import Evidence, evidence_of_events, evidence_of_file
from peer.memory.redaction.redactor import Redactor

MAX_VERSIONS = 64  # of an item that are searched, evenly spread, since each has to be rebuilt from the start


@cache
def strict_redactor() -> Redactor:
    """Return the rules that may change stored text, which cannot be undone. Guesses and the user's patterns may not."""
    return Redactor(guesses=False)


@dataclass
class Findings:
    """The secrets of one subject. Each is masked only in the very text in which it was found."""

    ranges: dict[bytes, list[Range]] = field(default_factory=dict)  # by the bytes in which they lie
    item_texts: dict[bytes, list[Range]] = field(default_factory=dict)  # the same, for texts that stand by themselves
    values: set[bytes] = field(default_factory=set)  # those secrets that could be nothing else

    def __bool__(self) -> bool:
        return bool(self.ranges or self.item_texts)

    def find(self, data: bytes) -> list[Range]:
        """Return what to mask in an entry's content, an item's fields or an item's text."""
        found = list(self.item_texts.get(data, ()))
        for text, ranges in self.ranges.items():
            offset = data.find(text)
            while offset >= 0:
                found += [(offset + start, offset + end) for start, end in ranges]
                offset = data.find(text, offset + len(text))
        return found

    def search(self, text: str | bytes, evidence: int = Evidence.NONE) -> list[Range]:
        """Note the secrets in a text that is stored as MessagePack, and return where they lie in the text."""
        data = text if isinstance(text, bytes) else text.encode()
        ranges = [(start, end) for start, end, _ in strict_redactor().secrets(data, evidence)]
        if ranges:
            encoded = msgpack.encode(text)  # with its length, so that it is not found inside a path or another text
            header = len(encoded) - len(data)
            self.ranges[encoded] = [(header + start, header + end) for start, end in ranges]
            self.values.update(filter(_is_distinctive, (data[start:end] for start, end in ranges)))
        return ranges


def _is_distinctive(secret: bytes) -> bool:
    value = secret[:256].decode(errors="replace")
    return shapes.looks_like_strong_password(value) or shapes.looks_generated(value)


def findings_of(store: Store, subject: bytes, own_devices: Container[DeviceId]) -> dict[bytes, Findings]:
    """Return the secrets in what one's own devices wrote about a subject, by the subject that holds them."""
    entries = _own_entries(store, subject, own_devices)
    findings = Findings()
    in_pieces = Findings()
    chunks = []
    for entry in entries:
        with suppress(Malformed):
            if entry.header.kind == CHUNK:
                chunks.append(entry.read(Chunk))
            elif entry.header.kind == BROADCAST:
                broadcast = entry.read(Broadcast)
                findings.search(broadcast.text)
                findings.search(broadcast.title)
            elif entry.header.kind == USE:
                findings.search(entry.read(Use).note)
            elif entry.header.kind == ASSET:
                pieces = _own_entries(store, attached(subject), own_devices)
                _search_asset(findings, in_pieces, entry.read(Asset), pieces)
    _search_session(findings, chunks)
    for updates in copies_in(entry for _, entry in store.records_of(subject)).values():
        if updates[0].header.author in own_devices:
            _search_item(findings, updates)
    return {key: found for key, found in ((subject, findings), (attached(subject), in_pieces)) if found}


def _own_entries(store: Store, subject: bytes, own_devices: Container[DeviceId]) -> Iterator[Entry]:
    """Yield entries one at a time, since a subject may hold all the bytes of a large file."""
    for row in store.entry_rows_of(subject):
        stored = store.whole(row.entry.hash)
        if stored and (entry := unwrap(stored, own_devices)).header.author in own_devices:
            yield entry


def _search_session(findings: Findings, chunks: list[Chunk]) -> None:
    events = [event for chunk in chunks for event in chunk.events]
    for event, evidence in zip(events, evidence_of_events(events), strict=True):
        for text in filter(None, (event.text, event.old)):
            findings.search(text, evidence)
    for chunk in chunks:
        findings.search(chunk.title)


def _search_asset(findings: Findings, in_pieces: Findings, asset: Asset, pieces: Iterable[Entry]) -> None:
    """Search a text file. Masking would spoil any other, and one that was attached verbatim is meant to stay whole."""
    is_verbatim = not asset.redacted and "[REDACTED:" in asset.text
    if not asset.plain or is_verbatim:
        return
    evidence = evidence_of_file(asset.name)
    findings.search(asset.text, evidence)
    for entry in pieces:
        if entry.header.kind == PIECE:
            in_pieces.search(entry.read(Piece).data, evidence)


def _search_item(findings: Findings, updates: list[Entry]) -> None:
    """Search an item and its earlier versions, which its updates still hold."""
    for count in range(len(updates), 0, -(len(updates) // MAX_VERSIONS + 1)):
        item = read_item(updates[:count])
        if ranges := findings.search(item.text):
            findings.item_texts[item.text.encode()] = ranges
        for value in item.fields.values():
            if isinstance(value, str):
                findings.search(value)
    # An update holds only the words that it changed, so an earlier version's secret is known there by itself.
    findings.ranges |= {value: [(0, len(value))] for value in findings.values}
