"""Looking for text in a data folder as someone with the disk would: raw, decompressed, and among the index's terms."""

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import zstandard

from index.core.text import SAID, WORK, Text

ZSTD_MAGIC = re.compile(re.escape(zstandard.FRAME_HEADER))


def _contents(path):
    data = path.read_bytes()
    yield data
    for frame in ZSTD_MAGIC.finditer(data):
        with suppress(zstandard.ZstdError):
            yield zstandard.ZstdDecompressor().decompressobj().decompress(data[frame.start() : frame.start() + 70_000])
    if path.name == "log.db":  # a long body is spread over pages
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
            for (payload,) in db.execute("SELECT payload FROM payloads UNION ALL SELECT payload FROM quarantine"):
                yield zstandard.decompress(payload[16:])


def remains(machine, word):
    """Return the names of the files that still hold a word, which is one lower-case term."""
    found = set()
    for path in (Path(folder, name) for folder, _, names in os.walk(machine.data) for name in names):
        try:
            if path.is_file() and any(word.encode() in content for content in _contents(path)):
                found.add(path.name)
            if path.name == "meta.json":  # the frequency of a term counts deleted documents too
                searcher = Text(path.parent, read_only=True).snapshot.searcher
                found |= {"text index" for field in (SAID, WORK) if searcher.doc_freq(field, word)}
        except (OSError, ValueError):
            found.add(f"{path.name} is being replaced")
    return found
