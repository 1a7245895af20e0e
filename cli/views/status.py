from collections.abc import Iterator

from cli.output import Line, bold, dotted, view, warning
from peer.status.operations import Started, Status


@view
def started(result: Started) -> Iterator[Line]:
    yield f"The background peer is running (process {result.pid})."


@view
def status(result: Status) -> Iterator[Line]:
    yield bold(result.name), "  ", dotted(result.device[:12])
    yield from map(warning, result.problems)
