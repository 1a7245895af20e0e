from collections.abc import Iterator

from cli.output import Line, bold, counted, dim, dotted, view
from peer.spaces.operations import Assigned, SpaceList

DEFAULTS = {"personal": "all that no rule assigns", "local": ""}


@view
def spaces(result: SpaceList) -> Iterator[Line]:
    if result.notice:
        yield result.notice
        return
    for space in result.spaces:
        shared = space.id not in DEFAULTS
        absent = "this machine is not a member, and keeps these projects local" * (not space.joined)
        yield bold(space.name), "  ", dotted(space.id[:12] * shared, absent)
        members = [member.name + " (admin)" * (member.admin and shared) for member in space.members]
        yield dim("  machines  "), ", ".join(members) or "unknown"
        yield dim("  projects  "), ", ".join(filter(None, [*space.projects, DEFAULTS.get(space.id)])) or "none"


@view
def assigned(result: Assigned) -> Iterator[Line]:
    where = "stays on the machine that makes it" if result.space == "local" else f"goes to {result.space}"
    yield f"New memory of {result.projects} {where}."
    if result.republished:
        yield f"Published {counted(result.republished, 'earlier session or note', 'earlier sessions and notes')} there."
    if result.elsewhere:
        remedy = "`peer forget --project` erases them" if result.space == "local" else "--history publishes them there"
        yield dim(f"Earlier sessions and notes ({result.elsewhere:,}) stay where they are: {remedy}.")
