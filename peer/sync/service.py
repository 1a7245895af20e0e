"""The service through which features use the network. A machine that is not paired loads no network library."""

import asyncio
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from crdt.entry import PERSONAL, Entry, SpaceId
from crdt.errors import PeerError
from crdt.keys import DeviceId
from index.core.machines import Machines
from peer.runtime.machine import Machine, Service
from peer.sync.background import import_in_thread
from peer.sync.mailbox.service import Mailboxes
from peer.sync.peer_status import PeerState, holds, other_machines, peer_states, stored_records, with_report
from peer.sync.settings import NetSettings, net_settings
from peer.sync.ssh.stdio import STREAM
from peer.sync.state import PeerRecord
from peer.sync.transport.messages import MAX_SIGNAL, Signal, Signals

if TYPE_CHECKING:
    from peer.sync.links.link import Link
    from peer.sync.node import Node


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
        node = await self.node()
        await node.run()

    async def on_caller_environment(self, environment: Mapping[str, str]) -> None:
        if self._node and (agent := environment.get("SSH_AUTH_SOCK")):
            await self._node.use_agent(agent)

    async def close(self) -> None:
        if self._node:
            await self._node.close()

    async def node(self) -> "Node":
        """Return the node. The first call imports the network libraries and creates it."""
        await import_in_thread("peer.sync.node")
        from peer.sync.node import Node

        if not self._node:
            self._node = Node(self.machine, self._signals)
        return self._node

    async def started(self) -> None:
        """Return once a paired machine has opened its port."""
        if self.machine.writable and not self.listening and other_machines(self.machine.log):
            node = await self.node()
            await node.update_advertising()

    @property
    def listening(self) -> str | None:
        """The address on which this machine listens, if it does."""
        return str(self._node.advertiser.address) if self._node and self._node.advertiser.address else None

    @property
    def settings(self) -> NetSettings:
        return net_settings(self.machine.settings)

    @property
    def hears_others(self) -> bool:
        """Whether any other peer's advertisement arrives."""
        return bool(self._node and self._node.advertiser.advertisements)

    @property
    def linked(self) -> set[DeviceId]:
        return self._node.links.devices if self._node else set()

    def peers(self) -> list[PeerState]:
        """Return the state of each other machine. This also works without a background peer."""
        return peer_states(self.machine.replica, self._records(), self.linked)

    def problems(self) -> list[str]:
        """Return the problems that keep other machines from finding or reaching this one."""
        return self._node.advertiser.problems() if self._node else []

    async def tell(self, entries: Collection[Entry], seconds: float = 3) -> list[str]:
        """Wait briefly for entries to go out by link and mailbox. Return the machines that may still lack them."""
        mailbox_sync = self.machine.spawn(self.machine.service(Mailboxes).sync_all())  # it outlasts the wait
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.gather(asyncio.shield(mailbox_sync), *(link.settle() for link in self._links()))
        return self.not_told([entries])[0]

    def not_told(self, groups: Iterable[Collection[Entry]]) -> list[list[str]]:
        """Return, for each group of entries, the names of the machines that may lack one that is meant for them."""
        replica = self.machine.replica
        records = self._records()
        others = sorted((Machines.of(replica).name(device), device) for device in other_machines(replica))

        def lacks(device: DeviceId, entries: Collection[Entry]) -> bool:
            record = records.get(device, PeerRecord())
            spaces = replica.shared_with(device)
            return any(entry.header.space in spaces and not holds(record, entry.header) for entry in entries)

        return [[name for name, device in others if lacks(device, entries)] for entries in groups]

    def share(self, topic: str, value: bytes, space: SpaceId = PERSONAL) -> None:
        """Show a value to the members of a space, now and on each later link. It is neither stored nor passed on."""
        if len(value) > MAX_SIGNAL:
            raise ValueError(f"A shared value holds at most {MAX_SIGNAL} bytes.")
        signal = self._signals[topic, space] = Signal(topic, space, value)
        for link in self._links():
            link.signal(signal)

    def shared(self, topic: str, space: SpaceId = PERSONAL) -> dict[DeviceId, bytes]:
        """Return the value that each linked member of a space has shared under a topic."""
        links = (link for link in self._links() if space in self.machine.replica.shared_with(link.device))
        return {link.device: link.signals[topic, space].value for link in links if (topic, space) in link.signals}

    def _links(self) -> list["Link"]:
        return [link for link in self._node.links.live.values() if not link.ended.done()] if self._node else []

    def _records(self) -> Mapping[DeviceId, PeerRecord]:
        """Return what is known of each machine, from links and from its reports in mailboxes."""
        records = self._node.links.current_records() if self._node else stored_records(self.machine.store)
        mailboxes = self.machine.service(Mailboxes)
        linked = self.linked
        with suppress(PeerError):  # the mailboxes' service reports a file that it cannot read
            for address in mailboxes.addresses():
                for device, (time, progress) in mailboxes.reported_progress(address).items():
                    if device not in linked:
                        record = records.get(device, PeerRecord())
                        records[device] = with_report(record, address.location, time, progress)
        return records

    async def _serve_stream(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        node = await self.node()
        await node.acceptor.serve_tunnel(reader, writer)
