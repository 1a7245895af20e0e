"""Syncing on request. Links keep themselves up to date, so this only hurries them and waits."""

import asyncio
from collections.abc import Collection
from time import monotonic

from crdt.keys import DeviceId
from peer.api.call import Call
from peer.net.contacts import other_machines
from peer.net.node import Node

ROUNDS = 4  # what one machine gave is passed to the others in the next; a machine that keeps writing never ends
PROGRESS_SECONDS = 0.2


async def sync_all(call: Call, node: Node) -> None:
    await node.show()
    whole = False
    for _ in range(ROUNDS):
        if not whole:
            await _reach_all(node)
        before = node.log.fingerprint()
        if (whole := await settle(call, node, node.links.devices)) and node.log.fingerprint() == before:
            break
    await node.links.save()


async def _reach_all(node: Node) -> None:
    links, routes = node.links, node.routes
    routes.hurry(asked=True)
    routes.dial_due()

    def all_linked() -> bool:
        return other_machines(node.log) <= links.devices

    await links.until(all_linked, node.presence.browsed_at - monotonic())
    routes.dial_due()
    await links.until(lambda: all_linked() or not routes.dialling())


async def settle(call: Call, node: Node, devices: Collection[DeviceId]) -> bool:
    """Return whether every link to these machines lasted until nothing was left to exchange."""
    links = [link for link in node.links.live.values() if link.device in devices]
    settling = asyncio.gather(*(link.settle() for link in links))
    start = sum(node.links.traffic())
    try:
        while (await asyncio.wait([settling], timeout=PROGRESS_SECONDS))[1]:
            done = sum(node.links.traffic()) - start
            call.progress("Syncing", done, done + sum(node.links.owed(link.device) for link in links))
    finally:
        settling.cancel()
    return all(settling.result())
