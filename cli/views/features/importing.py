"""How the results of `peer import` are printed."""

from collections.abc import Iterator

from cli.output import Line, counted, dim, one_line, view, warning
from cli.views.features.exporting import amounts
from peer.features.importing.operations import Unwatched
from peer.features.importing.report import Imported


@view
def imported(result: Imported) -> Iterator[Line]:
    yield f"Added {amounts(result.added)}", dim(f"  from {result.path} ({result.format})")
    others = ("Here already", result.held), ("Forgotten", result.forgotten), ("Excluded", result.excluded)
    yield from (f"{label}: {amounts(counts)}" for label, counts in others if counts)
    if result.redactions and result.added:
        yield f"Redacted {counted(result.redactions, 'secret')}"
    yield from (warning(f"Skipped {count:,}: {one_line(reason)}") for reason, count in result.skipped.items())
    if result.watched:
        yield dim("Peer now follows this folder, until you import it with --unwatch.")


@view
def unwatched(result: Unwatched) -> Iterator[Line]:
    yield f"{result.path} is no longer followed. Its notes stay."
