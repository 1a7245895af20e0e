from collections.abc import Iterator

from cli.output import Line, counted, view, warning
from peer.exporting.operations import Exported

NOUNS = {"saved": "saved session"}


def amounts(counts: dict[str, int]) -> str:
    return ", ".join(counted(count, NOUNS.get(kind, kind)) for kind, count in counts.items() if count) or "nothing"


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
    if result.unreadable:
        yield warning(f"{counted(result.unreadable, 'entry', 'entries')} could not be read. See `peer verify`.")
