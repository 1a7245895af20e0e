"""Two people who share a space, with their machines in this process."""

from crdt.log import statement_draft
from crdt.membership import missing_cards
from crdt.roster import Admission
from peer.memory.spaces import Spaces


async def teammates(local):
    """Return the machine that founded the space `team`, another person's machine in it, and the space."""
    laptop = await local("laptop")
    mate = await local("mate")
    await laptop("space create team")
    space = laptop.machine.service(Spaces).named("team")
    await laptop.log.append([statement_draft(Admission(mate.log.me), space)])
    await mate.log.accept(laptop.log.proof(space))
    await mate.log.append(missing_cards(mate.log))
    return laptop, mate, space
