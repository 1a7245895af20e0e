"""Syncing on request. Links keep themselves up to date, so this only dials at once and waits for them."""

import asyncio
from collections.abc import Collection
from time import monotonic

from crdt.keys import DeviceId
from peer.runtime.call import Call
from peer.sync.node import Node
from peer.sync.peer_status import other_machines

# Each round passes on what the last one brought. Without a limit, a machine that keeps writing would hold it up.
MAX_ROUNDS = 4
PROGRESS_SECONDS = 0.2


async def sync_all(call: Call, node: Node) -> None:
    """Link with every machine in reach, and exchange entries until the log stops changing."""
    await node.update_advertising()
    settled = False
    for _ in range(MAX_ROUNDS):
        if not settled:
            await _link_all(node)
        before = node.log.fingerprint()
        settled = await settle(call, node, node.links.devices)
        if settled and node.log.fingerprint() == before:
            break
    await node.links.save()


async def _link_all(node: Node) -> None:
    """Dial every route now, and wait until all machines are linked or no attempt is left."""
    links = node.links
    routes = node.routes
    routes.retry_all(asked=True)
    routes.dial_due()

    def all_linked() -> bool:
        return other_machines(node.log) <= links.devices

    await links.until(all_linked, node.advertiser.browse_deadline - monotonic())
    routes.dial_due()
    await links.until(lambda: all_linked() or not routes.dialling())


async def settle(call: Call, node: Node, devices: Collection[DeviceId]) -> bool:
    """Wait until nothing is left to exchange with these machines. Return False if a link ended first."""
    links = [link for link in node.links.live.values() if link.device in devices]
    settling = asyncio.gather(*(link.settle() for link in links))
    start = sum(node.links.traffic())
    try:
        while True:
            await asyncio.wait([settling], timeout=PROGRESS_SECONDS)
            if settling.done():
                break
            done = sum(node.links.traffic()) - start
            call.progress("Syncing", done, done + sum(node.links.backlog_size(link.device) for link in links))
    finally:
        settling.cancel()
    return all(settling.result())
