"""How the result of `peer export` is printed."""

from collections.abc import Iterator

from cli.output import Line, counted, view, warning
from peer.features.exporting.operations import Exported

NOUNS = {"saved": "saved session"}


def amounts(counts: dict[str, int]) -> str:
    """Return counts by kind as words. A part, such as `asset.piece`, is named only if it is the only kind."""
    shown = {kind: count for kind, count in counts.items() if count and ("." not in kind or len(counts) == 1)}
    return ", ".join(counted(count, NOUNS.get(kind, kind)) for kind, count in shown.items()) or "nothing"


@view
def exported(result: Exported) -> Iterator[Line]:
    yield f"Wrote {amounts(result.counts)} to {result.path}"
    if result.rescued:
        hint = " `peer import FILE --unforget` brings them back." if result.format == "jsonl" else ""
        yield f"That includes {counted(result.rescued, 'rescued session')}.{hint}"
    yield from map(warning, result.warnings())
