"""The running network side of a machine. It wires together links, routes, the acceptor and advertising."""

import asyncio
from pathlib import Path
from time import monotonic, time

from msgspec import structs

from crdt.keys import DeviceId
from peer.runtime.machine import Machine
from peer.sync.acceptor import Acceptor
from peer.sync.background import TaskSet
from peer.sync.discovery.advertising import Advertiser
from peer.sync.links.handshake import Handshaker
from peer.sync.links.link_manager import LinkManager
from peer.sync.links.routes import RouteTable
from peer.sync.pairing.codes import prefix_of
from peer.sync.peer_status import other_machines
from peer.sync.ssh.remote_peer import tunnel_to
from peer.sync.ssh.shells import AGENT_VARIABLE
from peer.sync.state import Route
from peer.sync.transport.addresses import TcpAddress, outside_hosts
from peer.sync.transport.messages import Signals
from peer.sync.transport.transports import TcpTransport

WATCH_SECONDS = 5


class Node:
    def __init__(self, machine: Machine, signals: Signals) -> None:
        self.machine = machine
        self.log = machine.log
        self._tasks = TaskSet(machine.spawn)
        self.links = LinkManager(self.log, self._tasks.spawn, signals)
        self.routes = RouteTable(self.links, self._tasks.spawn, self.dial)
        self.handshaker = Handshaker(self.links, self.routes, lambda: self.advertiser.address)
        self.acceptor = Acceptor(machine, self.handshaker, self._tasks.spawn)
        self.advertiser: Advertiser = Advertiser(machine, self.routes, self.acceptor.accept)

    async def run(self) -> None:
        loops = self.routes.run(), self._follow_rosters(), self._follow_links(), self._watch_system()
        tasks = [asyncio.create_task(loop) for loop in loops]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def close(self) -> None:
        await self.advertiser.close()
        await self._tasks.cancel()
        await self.links.close()

    async def update_advertising(self) -> None:
        """Listen and advertise while this machine is paired or waits to pair, and otherwise stop."""
        invitation = self.acceptor.invitation
        wanted = bool(invitation or other_machines(self.log))
        await self.advertiser.update(wanted, prefix_of(invitation.code) if invitation else "")

    async def dial(self, route: Route) -> DeviceId:
        """Link with the machine at the end of a route, and return its key."""
        if not route.ssh:
            return await self.handshaker.link(TcpTransport(TcpAddress.parse(route.target)), route)
        tunnel, found_route, _ = await tunnel_to(self.machine, route)
        try:
            return await self.handshaker.link(tunnel, found_route)
        except BaseException:
            tunnel.close()
            raise

    async def use_agent(self, path: str) -> None:
        """Give a caller's SSH agent to each route whose own agent is gone.

        An agent's socket changes with each login.
        """
        for route in [state.route for state in self.routes.states.values() if state.route.ssh]:
            if not Path(route.environment.get(AGENT_VARIABLE, "")).is_socket() and Path(path).is_socket():
                await self.routes.remember(
                    structs.replace(route, environment=route.environment | {AGENT_VARIABLE: path})
                )

    async def _follow_rosters(self) -> None:
        with self.machine.changes(lambda change: change.rosters) as changed:
            while await changed.wait():
                changed.clear()
                await self.update_advertising()
                self.links.wake_waiters()

    async def _follow_links(self) -> None:
        """Tell the machine's watchers whenever the set of linked machines changes."""
        while True:
            linked = self.links.devices
            while self.links.devices == linked:
                await self.links.wait()
            self.machine.announce("links")

    async def _watch_system(self) -> None:
        """Notice a change of network or of settings, and waking from sleep."""
        hosts = outside_hosts()
        clock_gap = time() - monotonic()  # grows during sleep, when only the wall clock runs
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            previous_hosts, hosts = hosts, outside_hosts()
            previous_gap, clock_gap = clock_gap, time() - monotonic()
            woke = clock_gap - previous_gap > WATCH_SECONDS
            if woke:
                await self.advertiser.withdraw()
            if woke or hosts != previous_hosts:
                self.links.probe()
                self.routes.retry_all()
            await self.update_advertising()
