"""What `peer forget` and `peer unforget` print."""

from collections.abc import Iterator

from cli.output import Line, Span, accent, ago, counted, dim, dotted, table, view, warning
from crdt.assets import ASSET
from peer.features.forgetting.operations import UNMASKABLE
from peer.features.forgetting.results import Allowed, Erased, ErasedList, Forgotten, Unreachable
from peer.memory.results import Origin

MAX_LISTED = 20
TITLE_WIDTH = 50


def untold_lines(names: list[str]) -> Iterator[Line]:
    if names:
        yield warning(f"Not told yet: {', '.join(names)}. Each learns of it when it next syncs with any that knows.")


def _listed(heading: str, origins: list[Origin]) -> Iterator[Line]:
    if origins:
        yield heading
        rows: list[list[Span]] = [
            [accent(origin.id), origin.kind, dotted(origin.project, origin.machine, origin.title[:TITLE_WIDTH])]
            for origin in origins[:MAX_LISTED]
        ]
        yield from table(rows, by="  ")
    if len(origins) > MAX_LISTED:
        yield dim(f"  and {len(origins) - MAX_LISTED:,} more, listed by --json")


def _unreachable_lines(holders: list[Unreachable]) -> Iterator[Line]:
    for holder in holders:
        who = "this machine has left" if holder.cause == "left" else "it is no longer in"
        yield warning(f"Out of reach: {holder.machine} keeps any copy that it has, since {who} {holder.space}.")


def _copy_lines(paths: list[str]) -> Iterator[Line]:
    if paths:
        yield warning("`peer resume` or `peer handoff` put a copy into these agents' files. Delete them yourself:")
        yield from (f"  {path}" for path in paths)


def _masked(result: Forgotten) -> Iterator[Line]:
    yield from _listed("Would be masked in:" if result.dry_run else "Masked in:", result.forgotten)
    if any(origin.kind == ASSET for origin in result.forgotten):
        yield warning(UNMASKABLE)
    if not result.forgotten:
        yield "That text is nowhere in your memory on this machine."
    if result.spared_name:
        yield warning(f"It is also in the name of {result.spared_name}. It stays there: Peer needs that name.")
    if not result.dry_run:
        yield "It is kept out of all that your machines store from now on. Agents' own transcripts still hold it."


@view
def forgotten(result: Forgotten) -> Iterator[Line]:
    if result.secret:
        yield from _masked(result)
    elif result.forgotten:
        yield from _listed("Would be erased:" if result.dry_run else "Erased:", result.forgotten)
    else:
        yield "None of your sessions ended before that time."
    yield from _listed("Left, since only their authors or an admin can erase them:", result.barred)
    yield from _listed("These may still hold the same content:", result.holding)
    yield from _copy_lines(result.copies)
    yield from untold_lines(result.untold)
    yield from _unreachable_lines(result.unreachable)
    if result.other_authors:
        names = ", ".join(result.other_authors)
        yield warning(f"Its author may keep a private copy, which only they can erase. Ask on {names}.")
    if result.passed_on:
        yield "Your other machines erase it in the spaces that this one is not in. See `peer forget --list` there."
    if result.quarantined_elsewhere:
        yield "Other machines hide this much at once, but keep it for seven days in case this one was stolen."


def _details(erased: Erased) -> Span:
    details = [ago(erased.time), erased.by]
    if erased.untold:
        details.append(f"not told: {', '.join(erased.untold)}")
    if names := sorted({holder.machine for holder in erased.unreachable}):
        details.append(f"out of reach: {', '.join(names)}")
    return dotted(*details)


@view
def erased_list(result: ErasedList) -> Iterator[Line]:
    if not result.forgotten:
        yield "Nothing has been forgotten."
    yield from table([accent(erased.id), erased.kind, _details(erased)] for erased in result.forgotten)
    yield from _copy_lines(result.copies)
    if result.until:
        amount = counted(result.quarantined, "record")
        rescue = f"`peer export --rescue` saves them until {result.until:%F}."
        yield warning(f"Another machine erased {amount} in bulk. {rescue}")


@view
def allowed(result: Allowed) -> Iterator[Line]:
    if result.restored:
        yield f"{result.id} is back, from its transcript."
    else:
        yield f"{result.id} may be captured again. It returns if one of your machines still has its transcript."
