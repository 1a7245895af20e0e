from collections.abc import Iterator

from cli.output import Line, accent, ago, counted, dim, dotted, table, view, warning
from crdt.assets import ASSET
from peer.forgetting.operations import UNMASKABLE, Allowed, ErasedList, Forgotten
from peer.recall.results import Origin

MAX_LISTED = 20


def untold_lines(names: list[str]) -> Iterator[Line]:
    if names:
        yield warning(f"Not told yet: {', '.join(names)}. Each learns of it when it next syncs with any that knows.")


def _listed(heading: str, origins: list[Origin]) -> Iterator[Line]:
    if origins:
        yield heading
        shown = origins[:MAX_LISTED]
        yield from table(([accent(o.id), o.kind, dotted(o.project, o.machine, o.title[:50])] for o in shown), by="  ")
    if len(origins) > MAX_LISTED:
        yield dim(f"  and {len(origins) - MAX_LISTED:,} more, listed by --json")


@view
def forgotten(result: Forgotten) -> Iterator[Line]:
    if result.secret:
        yield from _listed("Would be masked in:" if result.dry_run else "Masked in:", result.forgotten)
        if any(one.kind == ASSET for one in result.forgotten):
            yield warning(UNMASKABLE)
        if not result.forgotten:
            yield "That text stands nowhere in your memory on this machine."
        if not result.dry_run:
            yield "It is kept out of all that your machines take in from now on. Agents' own transcripts still hold it."
    else:
        yield from _listed("Would be erased:" if result.dry_run else "Erased:", result.forgotten)
    yield from _listed("Left, since only their authors or an admin can erase them:", result.barred)
    yield from _listed("These may still hold the same content:", result.holding)
    yield from untold_lines(result.untold)


@view
def erased(result: ErasedList) -> Iterator[Line]:
    if not result.forgotten:
        yield "Nothing has been forgotten."
    yield from table(
        [accent(one.id), one.kind, dotted(ago(one.time), one.by, one.untold and f"not told: {', '.join(one.untold)}")]
        for one in result.forgotten
    )
    if result.until:
        sessions = counted(result.quarantined, "session")
        rescue = f"`peer export --rescue` saves them until {result.until:%F}."
        yield warning(f"Another machine erased {sessions} in bulk. {rescue}")


@view
def allowed(result: Allowed) -> Iterator[Line]:
    if result.restored:
        yield f"{result.id} is back, from its transcript."
    else:
        yield f"{result.id} may be taken in again. It returns if one of your machines still has its transcript."
