"""What a machine offers or asks for when it pairs."""

from crdt.entry import LOCAL, PERSONAL
from crdt.errors import BadArguments, PeerError
from crdt.roster import MAX_NAME
from peer.machine import Machine
from peer.net.messages import Terms
from peer.spaces.service import Spaces


def terms_for(machine: Machine, space_name: str | None) -> Terms:
    """An admin of the named space invites to it. Anyone else expects to be invited."""
    log, spaces = machine.log, machine.service(Spaces)
    if space_name is None:
        return Terms(log.name)
    if not 0 < len(space_name) <= MAX_NAME:
        raise BadArguments(f"A space's name has 1 to {MAX_NAME} characters.", hint="See `peer space`.")
    try:
        space = spaces.named(space_name)
    except PeerError:
        if any(spaces.name_of(one).casefold() == space_name.casefold() for one in log.shared_with(log.me)):
            raise  # several have that name
        return Terms(log.name, None, space_name)
    if space in (PERSONAL, LOCAL):
        raise BadArguments(f"{space_name} is not a shared space.", hint="Leave --space out to share everything.")
    return Terms(log.name, space if log.me in log.rosters[space].admins else None, spaces.name_of(space))
