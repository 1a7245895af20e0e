"""Taking deleted documents out of the text index's files, by rewriting only the segments that hold them.

tantivy only marks a document as deleted, and its words stay until the segment is merged. Its Python binding cannot ask
for a merge. But its policy merges any eight small segments, and judges their size by `meta.json`. So a segment is
listed in a scratch index as nearly empty, beside seven copies of a segment with one blank document.
"""

import json
import os
import shutil
import uuid
from collections.abc import Collection
from pathlib import Path
from typing import Any

import tantivy

from index.core.text import META, NUMBERS, WRITER_MEMORY, among, open_index, read_meta

BLANK = -1  # every number of a blank document, also its `source`, by which the caller deletes it afterwards
MERGED_AT = 8  # segments
MANAGED = ".managed.json"  # the files that tantivy may delete once no segment needs them

Segment = dict[str, Any]  # as `meta.json` describes it


def purge(folder: Path, owners: Collection[int]) -> None:
    """Rewrite the segments that hold deleted documents of these owners. No writer may be open.

    Raise `ValueError` if tantivy does not merge them.
    """
    scratch = folder.with_name("merging")
    meta = read_meta(folder)
    try:
        for number, segment in enumerate(meta["segments"]):
            if segment["deletes"] and _holds_deleted(folder, segment, owners, scratch):
                merged = _merged(folder, segment, scratch)
                _write(folder / MANAGED, [path.name for path in _segment_files(folder) + _files(scratch, merged)])
                for path in _files(scratch, merged):
                    path.replace(folder / path.name)
                meta["segments"][number] = merged
                _write(folder / META, meta)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    needed = {path for segment in meta["segments"] for path in _files(folder, segment)}
    for path in set(_segment_files(folder)) - needed:
        path.unlink()


def _holds_deleted(folder: Path, segment: Segment, owners: Collection[int], scratch: Path) -> bool:
    _start(scratch, folder, [segment])
    _link(folder, segment, scratch, segment)
    searcher = open_index(scratch).searcher()
    with_deleted = sum(searcher.doc_freq("owner", owner) for owner in owners)
    return with_deleted > int(searcher.search(among("owner", owners), 1).count)  # type: ignore[attr-defined]


def _merged(folder: Path, segment: Segment, scratch: Path) -> Segment:
    """Write a segment's live documents, and the blank ones, to a new segment in the scratch folder."""
    _start(scratch, folder, [])
    document = tantivy.Document()
    for name in NUMBERS:
        document.add_integer(name, BLANK)
    _commit(scratch, document)
    meta = read_meta(scratch)
    (blank,) = meta["segments"]
    copies = [blank | {"segment_id": str(uuid.uuid4())} for _ in range(MERGED_AT - 2)]
    for copy in copies:
        _link(scratch, blank, scratch, copy)
    _link(folder, segment, scratch, segment)
    nearly_empty = segment | {"deletes": segment["deletes"] | {"num_deleted_docs": segment["max_doc"] - 1}}
    (scratch / META).write_text(json.dumps(meta | {"segments": [nearly_empty, blank, *copies]}))
    _commit(scratch)

    merged: list[Segment] = read_meta(scratch)["segments"]
    expected = segment["max_doc"] - segment["deletes"]["num_deleted_docs"] + MERGED_AT - 1
    if [(new["max_doc"], new["deletes"]) for new in merged] != [(expected, None)]:
        raise ValueError("tantivy did not merge a segment.")
    return merged[0]


def _start(scratch: Path, folder: Path, segments: list[Segment]) -> None:
    """Make the scratch folder an index like that in `folder`, with only these segments listed."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    (scratch / META).write_text(json.dumps(read_meta(folder) | {"segments": segments}))


def _commit(folder: Path, document: tantivy.Document | None = None) -> None:
    """Commit, and wait for the merge that this may start."""
    writer = open_index(folder).writer(WRITER_MEMORY, 1)
    if document is not None:
        writer.add_document(document)
    writer.commit()
    writer.wait_merging_threads()


def _stem(segment: Segment) -> str:
    return uuid.UUID(segment["segment_id"]).hex


def _files(folder: Path, segment: Segment) -> list[Path]:
    return list(folder.glob(f"{_stem(segment)}.*"))


def _segment_files(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if path.name != META and not path.name.startswith(".")]


def _link(folder: Path, segment: Segment, into: Path, as_segment: Segment) -> None:
    for path in _files(folder, segment):
        (into / path.name.replace(_stem(segment), _stem(as_segment))).symlink_to(path.absolute())


def _write(path: Path, value: object) -> None:
    """Replace a JSON file, so that a crash leaves the old one or the new."""
    written = path.with_name("next")
    with written.open("w") as file:
        json.dump(value, file)
        file.flush()
        os.fsync(file.fileno())
    written.replace(path)
