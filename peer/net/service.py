"""What other features see of the network. A machine that is paired with no other loads none of its libraries."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from crdt.entry import PERSONAL, Entry, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from peer.devices.names import name_of
from peer.machine import Machine, Service
from peer.mailbox.service import Mailboxes
from peer.net.contacts import Contact, PeerState, other_machines, peer_states, stored_contacts
from peer.net.loading import load
from peer.net.settings import NetSettings, net_settings
from peer.net.signals import MAX_SIGNAL, Signal, Signals
from peer.net.stdio import STREAM

if TYPE_CHECKING:
    from peer.net.link import Link
    from peer.net.node import Node


class Network(Service):
    def __init__(self, machine: Machine) -> None:
        super().__init__(machine)
        self._signals: Signals = {}
        self._node: Node | None = None
        machine.streams[STREAM] = self._serve_stream

    async def run(self) -> None:
        with self.machine.changes(lambda change: change.rosters) as changed:
            while not (self._node or other_machines(self.machine.log)):
                await changed.wait()
                changed.clear()
        await (await self.node()).run()

    async def notice(self, environment: Mapping[str, str]) -> None:
        if self._node and (agent := environment.get("SSH_AUTH_SOCK")):
            await self._node.use_agent(agent)

    async def close(self) -> None:
        if self._node:
            await self._node.close()

    async def node(self) -> "Node":
        await load("node")
        from peer.net.node import Node

        self._node = self._node or Node(self.machine, self._signals)
        return self._node

    async def started(self) -> None:
        """Return once a paired machine has opened its port."""
        if self.machine.writable and not self.listening and other_machines(self.machine.log):
            await (await self.node()).show()

    @property
    def listening(self) -> str | None:
        return str(self._node.presence.address) if self._node and self._node.presence.address else None

    @property
    def settings(self) -> NetSettings:
        return net_settings(self.machine.settings)

    @property
    def hears_others(self) -> bool:
        """Whether any other peer's advertisement arrives."""
        return bool(self._node and self._node.presence.sightings)

    @property
    def linked(self) -> set[DeviceId]:
        return self._node.links.devices if self._node else set()

    def peers(self) -> list[PeerState]:
        """Say where each other machine stands. This also works without a background peer."""
        return peer_states(self.machine.replica, self._contacts(), self.linked)

    def problems(self) -> list[str]:
        """Say what keeps other machines from finding or reaching this one."""
        return self._node.presence.problems() if self._node else []

    async def tell(self, entries: Collection[Entry], seconds: float = 3) -> list[str]:
        """Give links and mailboxes a moment to take entries, and then name the machines that may still lack them."""
        posting = self.machine.spawn(self.machine.service(Mailboxes).sync_all())  # it goes on if it takes longer
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(asyncio.shield(posting), *(link.settle() for link in self._links()))
        return self.not_told([entries])[0]

    def not_told(self, groups: Iterable[Collection[Entry]]) -> list[list[str]]:
        """Name, for each group of entries, the machines that are not known to hold all of it that they may."""
        replica, contacts = self.machine.replica, self._contacts()
        others = sorted((name_of(replica, device), device) for device in other_machines(replica))

        def lacks(device: DeviceId, entries: Collection[Entry]) -> bool:
            contact, spaces = contacts.get(device, Contact()), replica.shared_with(device)
            return any(entry.header.space in spaces and not contact.holds(entry.header) for entry in entries)

        return [[name for name, device in others if lacks(device, entries)] for entries in groups]

    def share(self, topic: str, value: bytes, space: SpaceId = PERSONAL) -> None:
        """Show a value to the members of a space, now and on each later link. It is neither stored nor passed on."""
        if len(value) > MAX_SIGNAL:
            raise ValueError(f"A shared value holds at most {MAX_SIGNAL} bytes.")
        signal = self._signals[topic, space] = Signal(topic, space, value)
        for link in self._links():
            link.signal(signal)

    def shared(self, topic: str, space: SpaceId = PERSONAL) -> dict[DeviceId, bytes]:
        """Return what each linked member of a space shows."""
        links = (link for link in self._links() if space in self.machine.replica.shared_with(link.device))
        return {link.device: link.signals[topic, space].value for link in links if (topic, space) in link.signals}

    def _links(self) -> list["Link"]:
        return [link for link in self._node.links.live.values() if not link.ended.done()] if self._node else []

    def _contacts(self) -> Mapping[DeviceId, Contact]:
        """Return what is known of each machine, from links and from the heads that it has left in mailboxes."""
        contacts = self._node.links.noted() if self._node else stored_contacts(self.machine.store)
        mailboxes, linked = self.machine.service(Mailboxes), self.linked
        with suppress(PeerError):  # the mailboxes' service reports a file that it cannot read
            for address in mailboxes.addresses():
                for device, (time, progress) in mailboxes.heard(address).items():
                    if device not in linked:
                        contacts[device] = contacts.get(device, Contact()).with_report(address.location, time, progress)
        return contacts

    async def _serve_stream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await (await self.node()).door.serve_tunnel(reader, writer)
