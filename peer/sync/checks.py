"""The lines of `peer doctor` about the network and the other machines."""

import sys

from peer.runtime.call import Call
from peer.runtime.doctor_checks import Finding, check
from peer.sync.peer_status import PeerState
from peer.sync.service import Network

ON_MACOS = " On macOS, also allow Peer's Python under Privacy & Security, Local Network."


@check("Machines")
async def machines(call: Call) -> list[Finding]:
    network = call.machine.service(Network)
    await network.started()
    peers = network.peers()
    findings = [
        Finding("network", "failing", problem, fix="See [net] in the settings.") for problem in network.problems()
    ]
    findings += map(_finding, peers)
    unseen = [peer for peer in peers if not (peer.linked or peer.by_mailbox or peer.via.startswith("ssh"))]
    if unseen and call.machine.writable and network.settings.mdns and not network.hears_others:
        cause = "Nobody else answers by mDNS: they are off or elsewhere, or this network blocks multicast."
        advice = " If one is on, use `peer sync HOST`."
        if sys.platform == "darwin":
            advice += ON_MACOS
        findings.append(Finding("discovery", "silent", cause + advice))
    return findings


def _finding(peer: PeerState) -> Finding:
    """Return the line for one machine. One that is merely off gets no fix, so it does not count as a problem."""
    if peer.refused:
        detail = " ".join(f"{count} set aside: {reason}" for reason, count in peer.refused.items())
        return Finding(peer.name, "sent damaged data", detail, f"Run `peer verify` on {peer.name}.", peer.last_exchange)
    if peer.linked:
        return Finding(peer.name, "linked", peer.via, last=peer.last_exchange)
    if peer.needs_person:
        return Finding(peer.name, "refused", peer.error, peer.hint, peer.last_exchange)
    if peer.by_mailbox:
        return Finding(peer.name, "heard from", peer.via, last=peer.last_exchange)
    return Finding(peer.name, "out of reach", f"{peer.error} {peer.hint}".strip(), last=peer.last_exchange)
