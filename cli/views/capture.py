"""How `peer sources` is printed."""

from collections.abc import Iterator

from cli.output import Line, bad, bold, counted, dim, dotted, one_line, view, warning
from peer.capture.operations import Sources, StoreReport

SHOWN_PROBLEMS = 10


@view
def sources(result: Sources) -> Iterator[Line]:
    yield from map(warning, result.problems)
    for report in result.stores:
        yield from _store(report)
    if not result.stores:
        yield "No agent's history was found on this machine."
    if result.absent:
        yield dim(f"Nothing found of: {', '.join(result.absent)}")


def _store(report: StoreReport) -> Iterator[Line]:
    yield bold(report.title), "  ", report.store
    facts = dotted(
        counted(report.files, "file"),
        report.redactions and counted(report.redactions, "redaction"),
        report.excluded and f"{report.excluded:,} with excluded work",
        report.waiting and f"{report.waiting:,} still to read",
    )
    unreadable = bad(f", {len(report.problems):,} unreadable" if report.problems else "")
    yield f"  {counted(report.sessions, 'session')}", unreadable, "  ", facts
    for reason, count in report.skipped.items():
        yield warning(f"  skipped {count:,}: {one_line(reason)}")
    for file in report.problems[:SHOWN_PROBLEMS]:
        yield bad(f"  {one_line(file.path, 1000)}: {one_line(file.problem)}")
    if len(report.problems) > SHOWN_PROBLEMS:
        yield dim("  `peer sources --json` lists the rest.")
