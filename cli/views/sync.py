"""How the results of pairing, syncing, bundles and mailboxes are printed."""

from collections.abc import Iterable, Iterator

from cli.output import Line, Span, accent, ago, bold, counted, dim, dotted, good, table, view, warning
from index.core.formatting import byte_size
from peer.sync.mailbox.operations import BundleExported, BundleImported, MailboxList, MailboxMember, MailboxRemoved
from peer.sync.peer_status import PeerState
from peer.sync.results import Paired, PairingCode, Synced


def _entries(number: int) -> str:
    return counted(number, "entry", "entries")


@view
def exported(result: BundleExported) -> Iterator[Line]:
    yield f"Wrote {_entries(result.entries)} to {result.path} ({byte_size(result.size)})."
    yield dim(f"Sealed to {', '.join(result.sealed_to)}. `peer forget` cannot reach this file.")


@view
def imported(result: BundleImported) -> Iterator[Line]:
    yield f"Received {_entries(result.received)} from {result.sender}."
    for reason, count in result.refused.items():
        yield warning(f"Set aside {count:,}: {reason}")


def _member_state(member: MailboxMember) -> str:
    if not member.heard:
        return "not heard from here"
    backlog = []
    if member.to_send:
        backlog.append(f"{_entries(member.to_send)} it has yet to read")
    if member.to_receive:
        backlog.append(f"{_entries(member.to_receive)} yet to come")
    return f"{', '.join(backlog) or 'had everything'}, as of {ago(member.heard)}"


@view
def mailboxes(result: MailboxList) -> Iterator[Line]:
    if not result.mailboxes:
        yield "There is no mailbox. Add one with `peer mailbox add`."
    for mailbox in result.mailboxes:
        visited = f"visited {ago(mailbox.last_visit)}" if mailbox.last_visit else "never visited"
        holds = f"{counted(mailbox.bundles, 'bundle')}, {byte_size(mailbox.size)}"
        yield bold(mailbox.location), "  ", dotted(mailbox.endpoint, mailbox.space, holds, visited)
        if mailbox.received or mailbox.sent:
            yield f"  Received {_entries(mailbox.received)}, and left {mailbox.sent:,}."
        if not mailbox.members:
            yield "  No other machine can read it yet. Pair one with `peer pair`."
        yield from table(([member.name, dim(_member_state(member))] for member in mailbox.members), "  ")
        if mailbox.damaged:
            yield warning(f"  {counted(mailbox.damaged, 'object')} could not be read whole.")
        if mailbox.error:
            yield warning(f"  {mailbox.error} {mailbox.hint}")


@view
def removed(result: MailboxRemoved) -> Iterator[Line]:
    yield f"This machine no longer uses {result.location}. What lies there was left."


@view
def pairing_code(result: PairingCode) -> Iterator[Line]:
    yield f"On the other machine, within {result.minutes} minutes, run"
    yield "  ", accent(result.command)
    yield dim(f"If it does not find this machine, add --at {' or '.join(result.addresses)}.")
    if result.space:
        yield f"Whoever enters the code will share the space {result.space}, and nothing else."
    else:
        yield "Whoever enters the code will be able to read and erase everything in this memory."
        yield dim("For a teammate, stop this and run `peer pair --space NAME`.")


@view
def paired(result: Paired) -> Iterator[Line]:
    yield "Paired with ", bold(result.name), f" in the space {result.space}." if result.space else "."
    yield dim("Memory now syncs in the background. `peer sync` waits for it, and `peer status` shows it.")


@view
def synced(result: Synced) -> Iterator[Line]:
    if not result.peers:
        yield "No other machine is paired. Run `peer pair`, or `peer sync HOST` for one that you reach over SSH."
        return
    reached_a_mailbox = any(not error for error in result.mailboxes.values())
    if reached_a_mailbox or any(peer.linked for peer in result.peers):
        yield f"Sent {_entries(result.sent)} and received {result.received:,}."
    else:
        yield warning("No other machine could be reached.")
    for location, error in result.mailboxes.items():
        yield "  ", bold(location), "  ", warning(error) if error else good("visited")
    yield from peer_lines(result.peers)


def peer_lines(peers: Iterable[PeerState]) -> Iterator[Line]:
    for peer in peers:
        last = f"last exchange {ago(peer.last_exchange)}" if peer.last_exchange else "no exchange yet"
        yield "  ", bold(peer.name), "  ", _peer_state(peer), "  ", dotted(peer.device[:12], peer.via, last)
        if peer.error:
            yield "    ", warning(peer.error), " ", dim(peer.hint)
        for reason, count in peer.refused.items():
            yield "    ", warning(f"{count:,} set aside: {reason}")


def _peer_state(peer: PeerState) -> Span:
    """Return how far a machine has synced. Only one that is linked right now is called up to date."""
    backlog = []
    if peer.to_send:
        backlog.append(f"{peer.to_send:,} to send")
    if peer.to_receive:
        backlog.append(f"{peer.to_receive:,} to receive")
    if peer.by_mailbox:
        return ", ".join(["by mailbox", *(backlog or ["had everything"])])
    if not peer.linked:
        return warning(", ".join(["out of reach", *backlog]))
    return ", ".join(["syncing", *backlog]) if backlog else good("up to date")
