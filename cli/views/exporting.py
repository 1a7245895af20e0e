from collections.abc import Iterator

from cli.output import Line, counted, view, warning
from peer.exporting.operations import Exported

NOUNS = {"saved": "saved session"}


def amounts(counts: dict[str, int]) -> str:
    """A part, such as `asset.piece`, goes without saying beside its whole."""
    shown = {kind: count for kind, count in counts.items() if count and ("." not in kind or len(counts) == 1)}
    return ", ".join(counted(count, NOUNS.get(kind, kind)) for kind, count in shown.items()) or "nothing"


@view
def exported(result: Exported) -> Iterator[Line]:
    yield f"Wrote {amounts(result.counts)} to {result.path}"
    if result.rescued:
        back = " `peer import FILE --unforget` brings them back." * (result.format == "jsonl")
        yield f"That includes {counted(result.rescued, 'rescued session')}.{back}"
    yield from map(warning, result.warnings())
