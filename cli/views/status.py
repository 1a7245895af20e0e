from collections.abc import Iterator

from cli.output import Line, bold, counted, dotted, view, warning
from cli.views.net import peer_lines
from peer.status.operations import Started, Status


@view
def started(result: Started) -> Iterator[Line]:
    yield f"The background peer is running (process {result.pid})."


@view
def status(result: Status) -> Iterator[Line]:
    listening = result.listen and f"listening on {result.listen}"
    yield bold(result.name), "  ", dotted(result.device[:12], counted(result.sessions, "session"), listening)
    yield from peer_lines(result.peers)
    yield from map(warning, result.problems)
