from collections.abc import Iterator

from cli.output import Line, accent, ago, dim, dotted, table, view, warning
from peer.log.operations import Entries


@view
def entries(result: Entries) -> Iterator[Line]:
    yield from table(
        [
            dim(one.hash[:8]),
            one.kind,
            accent(one.id),
            f"{one.machine} #{one.sequence}",
            dotted(one.space, ago(one.time)),
            warning("" if one.body == "held" else one.body),
        ]
        for one in result.entries
    )
    yield dim(f"{result.held:,} entries held, {result.owed:,} still to come, {result.erased:,} erased.")
