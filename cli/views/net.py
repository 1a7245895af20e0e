from collections.abc import Iterable, Iterator

from cli.output import Line, Span, accent, ago, bold, counted, dim, dotted, good, view, warning
from peer.net.contacts import PeerState
from peer.net.results import Offer, Paired, Synced


@view
def offer(result: Offer) -> Iterator[Line]:
    yield f"On the other machine, within {result.minutes} minutes, run"
    yield "  ", accent(f"peer pair {result.code}")
    yield dim(f"If it does not find this machine, add --at {' or '.join(result.addresses)}.")
    if result.space:
        yield f"Whoever enters the code will share the space {result.space}, and nothing else."
    else:
        yield "Whoever enters the code will be able to read and erase everything in this memory."


@view
def paired(result: Paired) -> Iterator[Line]:
    yield "Paired with ", bold(result.name), f" in the space {result.space}." if result.space else "."
    yield dim("Memory now syncs in the background. `peer sync` waits for it, and `peer status` shows it.")


@view
def synced(result: Synced) -> Iterator[Line]:
    if not result.peers:
        yield "No other machine is paired. Run `peer pair`, or `peer sync HOST` for one that you reach over SSH."
        return
    if any(peer.linked for peer in result.peers) or "" in result.mailboxes.values():
        yield f"Sent {counted(result.sent, 'entry', 'entries')} and received {result.received:,}."
    else:
        yield warning("No other machine could be reached.")
    for location, error in result.mailboxes.items():
        yield "  ", bold(location), "  ", warning(error) if error else good("visited")
    yield from peer_lines(result.peers)


def peer_lines(peers: Iterable[PeerState]) -> Iterator[Line]:
    for peer in peers:
        last = f"last exchange {ago(peer.last_exchange)}" if peer.last_exchange else "no exchange yet"
        yield "  ", bold(peer.name), "  ", _standing(peer), "  ", dotted(peer.device[:12], peer.via, last)
        if peer.error:
            yield "    ", warning(peer.error), " ", dim(peer.hint)
        for reason, count in peer.refused.items():
            yield "    ", warning(f"{count:,} set aside: {reason}")


def _standing(peer: PeerState) -> Span:
    """Only a live link can vouch for being up to date."""
    owed = [f"{count:,} to {way}" for count, way in ((peer.to_send, "send"), (peer.to_receive, "receive")) if count]
    if peer.by_mailbox:
        return ", ".join(["by mailbox", *(owed or ["had everything"])])
    if not peer.linked:
        return warning(", ".join(["out of reach", *owed]))
    return ", ".join(["syncing", *owed]) if owed else good("up to date")
