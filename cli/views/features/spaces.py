"""How spaces, their rules and their holders are printed."""

from collections.abc import Iterator

from cli.output import Line, bold, counted, dim, dotted, table, view, warning
from cli.views.features.forgetting import untold_lines
from index.core.ids import ID_LENGTH
from peer.features.spaces.holder_operations import Holder, Holders
from peer.features.spaces.operations import SpaceList
from peer.features.spaces.rule_operations import Assigned, Withdrawn

DEFAULTS = {"personal": "all that no rule assigns", "local": ""}


@view
def spaces(result: SpaceList) -> Iterator[Line]:
    if result.notice:
        yield result.notice
        return
    for space in result.spaces:
        is_shared = space.id not in DEFAULTS
        absent = "" if space.joined else "this machine is not a member"
        yield bold(space.name), "  ", dotted(is_shared and space.id[:ID_LENGTH], absent)
        members = [f"{member.name} (admin)" if member.admin and is_shared else member.name for member in space.members]
        yield dim("  machines  "), ", ".join(members) or "unknown"
        projects = [f"{name} (only on these machines)" if name in space.only else name for name in space.projects]
        yield dim("  projects  "), ", ".join(filter(None, [*projects, DEFAULTS.get(space.id)])) or "none"


@view
def assigned(result: Assigned) -> Iterator[Line]:
    if result.space == "local":
        yield f"New memory of {result.projects} stays on the machine that makes it."
    else:
        readers = f" These machines get it: {', '.join(result.readers)}." if result.readers else ""
        yield f"New memory of {result.projects} goes to {result.space}.{readers if result.is_member else ''}"
    if result.republished and not result.is_member:
        yield f"Your own machines now get {_earlier(result.republished)}."
        yield f"To publish that in {result.space}, run the same command on a machine that is in it."
    elif result.republished:
        yield f"Published {_earlier(result.republished)} there."
    if result.made_local:
        yield f"Made {_earlier(result.made_local)} local, which no other machine had yet."
    if result.elsewhere and result.space == "local":
        yield warning(f"Other machines hold {_earlier(result.elsewhere)}. `peer space withdraw` erases them there.")
    elif result.elsewhere:
        yield dim(f"Not published: {_earlier(result.elsewhere)}. Add --history for that.")


def _earlier(count: int) -> str:
    return counted(count, "earlier session or note", "earlier sessions and notes")


@view
def withdrawn(result: Withdrawn) -> Iterator[Line]:
    if not result.subjects:
        yield "This machine has sent nothing that today's rules would keep back."
        return
    yield "Would be erased from other machines:" if result.dry_run else "Erased from other machines, and kept here:"
    yield from result.lines
    if result.out_of_reach:
        spaces = ", ".join(result.out_of_reach)
        yield warning(f"Not erased in {spaces}, which this machine has left. An admin there can, with `peer forget`.")
    yield from untold_lines(result.untold)


@view
def holders(result: Holders) -> Iterator[Line]:
    yield bold(result.target), f": {result.rule}."
    if not result.holders:
        yield "Nothing of it is remembered yet."
    yield from table(
        ([bold(holder.name), _held(holder, result), dotted(*holder.why)] for holder in result.holders), "  "
    )
    for space in result.unseen:
        yield warning(f"The members of {space} may hold it too. To see who they are, ask on a machine in that space.")


def _held(holder: Holder, result: Holders) -> str:
    if result.subjects == 1:
        amount = "some of its turns" if holder.partial else "all of it"
    else:
        amount = f"{holder.subjects:,} of {result.subjects:,} sessions and notes"
        amount += f", {holder.partial:,} of them in part" if holder.partial else ""
    if holder.state == "holds":
        return f"holds {amount}"
    return f"gets {amount} at its next sync" if holder.state == "not synced yet" else f"may have kept {amount}"
