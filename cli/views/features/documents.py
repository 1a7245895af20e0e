"""How `peer ingest` is printed."""

from collections.abc import Iterator

from cli.output import Line, bad, counted, dim, table, view
from peer.features.documents.operations import Ingestion


@view
def ingestion(result: Ingestion) -> Iterator[Line]:
    if not result.files:
        yield f"{result.project} has no instruction files. Name documents with `peer ingest PATH`."
    yield from table(
        [file.path, file.state, bad(file.problem) if file.problem else dim(counted(file.sections, "section"))]
        for file in result.files
    )
