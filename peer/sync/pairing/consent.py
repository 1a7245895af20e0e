"""What a person is told and asked before a pairing: what will go, how much of it, and to whom."""

from crdt.entry import PERSONAL, SpaceId
from crdt.errors import PeerError
from index.core.ids import printed_id
from index.core.machines import Machines
from peer.memory.sharing import describe_sharing
from peer.memory.spaces import Spaces
from peer.runtime.call import Call
from peer.sync.pairing.offer import known_only_from_spaces
from peer.sync.pairing.protocol import PairingSummary


class SpaceChosen(PeerError):
    """The person declined a full pairing, and named a space to share instead."""

    def __init__(self, space: str) -> None:
        super().__init__(f"Only {space} is to be shared.")
        self.space = space


async def describe_contents(call: Call, space: SpaceId) -> str:
    """Return indented lines that say what a space holds on this machine."""
    return "\n".join(await describe_sharing(call, space))


async def consent_to_code(call: Call, summary: PairingSummary, *, yes: bool) -> None:
    """Describe a pairing by code, on either side of it, and return if the person agrees.

    Sharing everything always needs an answer. Whoever gives one space has named it, so only a terminal is asked again.
    """
    if summary.known:
        return
    description = await _describe(call, summary, with_contents=not yes)
    if summary.space is None and not yes:
        description += (
            "\nTo share a single space instead, decline, and run `peer pair --space NAME` on its admin's machine."
        )
    call.say(description)
    if summary.space is None:
        await call.confirm(f"Share everything with {summary.name}?", yes=yes)
    elif summary.given and call.interactive:
        await call.confirm(f"Share {summary.space} with {summary.name}?", yes=yes)


async def consent_to_login(call: Call, summary: PairingSummary, *, host: str, yes: bool) -> None:
    """Describe a pairing over SSH, and return if the person agrees for both machines."""
    if summary.known:
        return
    description = await _describe(call, summary, with_contents=not yes)
    if yes:
        call.say(description)
    elif summary.space:
        call.say(description)
        await call.confirm(f"Share {summary.space} with {summary.name}?")
    else:
        await _ask_how_much(call, summary.name, host, description)


async def _ask_how_much(call: Call, name: str, host: str, description: str) -> None:
    """Return if the person agrees to share everything with a host. Raise `SpaceChosen` if they name a space."""
    choices = _spaces_to_offer(call)
    advice = f"For a shared or an employer's machine, share a single space instead: `peer sync {host} --space NAME`."
    if choices:
        advice += f" Your spaces: {', '.join(choices)}."
    else:
        advice += " Make one with `peer space create` and `peer space assign`."
    call.say(f"{description}\n{advice}")
    if not (choices and call.interactive):
        await call.confirm(f"Share everything with {name}?")
        return
    answer = await call.ask(f"Share everything with {name}? Or type a space's name to share only that. [y/N] ")
    answer = answer.strip().casefold()
    for space in choices:
        if answer == space.casefold():
            raise SpaceChosen(space)
    if answer not in ("y", "yes"):
        raise PeerError("Nothing was done.")


def _spaces_to_offer(call: Call) -> list[str]:
    """Return the names of the shared spaces to which this machine may invite."""
    log = call.machine.log
    shared = [space for space in log.shared_with(log.me) if space != PERSONAL and log.me in log.rosters[space].admins]
    return sorted(map(call.machine.service(Spaces).name_of, shared))


async def _describe(call: Call, summary: PairingSummary, *, with_contents: bool) -> str:
    """Return what each side will gain. Counting the contents waits for the index, so it is only done for a question."""
    name = summary.name
    contents = ""
    if with_contents and summary.given is not None:
        contents = await describe_contents(call, summary.given)
    if summary.space:
        lines = [f"{name} and this machine will share the space {summary.space}, and nothing else."]
        if contents:
            lines += [f"This goes to {name} ({printed_id(summary.device)}):", contents]
        return "\n".join(lines)
    lines = [f"This side: {', '.join(summary.here)}. The other side: {', '.join(summary.there)}."]
    if known_only_from_spaces(Machines.of(call.machine.log), summary.device):
        lines.append(f"So far {name} has only been a member of a shared space.")
    warning = f"{name} will be able to read and erase everything in this memory"
    if len(summary.there) > 1:
        warning += ", and so will its other machines"
    lines.append(f"{warning}. It becomes an admin, which can pair more machines and revoke this one.")
    if contents:
        lines += [f"This goes to {name} ({printed_id(summary.device)}):", contents]
    lines.append(f"{name}'s own sessions and notes will come back to this side, and to all its machines.")
    if summary.their_contents:
        lines += [f"This comes from {name}:", summary.their_contents]
    return "\n".join(lines)
