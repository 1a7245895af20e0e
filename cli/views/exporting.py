from collections.abc import Iterator

from cli.output import Line, counted, one_line, view, warning
from peer.exporting.operations import Exported

NOUNS = {"saved": "saved session"}


def amounts(counts: dict[str, int]) -> str:
    """A part, such as `asset.piece`, goes without saying beside its whole."""
    shown = {kind: count for kind, count in counts.items() if count and ("." not in kind or len(counts) == 1)}
    return ", ".join(counted(count, NOUNS.get(kind, kind)) for kind, count in shown.items()) or "nothing"


def skipped(reasons: dict[str, int]) -> Iterator[Line]:
    return (warning(f"Skipped {count:,}: {one_line(reason)}") for reason, count in reasons.items())


@view
def exported(result: Exported) -> Iterator[Line]:
    yield f"Wrote {amounts(result.counts)} to {result.path}"
    if result.rescued:
        back = " `peer import FILE --unforget` brings them back." * (result.format == "jsonl")
        yield f"That includes {counted(result.rescued, 'rescued session')}.{back}"
    if result.hidden:
        yield warning(f"Another machine forgot {counted(result.hidden, 'session')} in bulk. --rescue includes them.")
    if result.withheld:
        yield warning(f"The trust policy withheld {result.withheld:,} more.")
    yield from skipped(result.skipped)
