"""This machine among the others: its links, the routes that it dials, and the door at which it answers."""

import asyncio
from functools import partial
from pathlib import Path
from time import monotonic, time

from msgspec import structs

from crdt.keys import DeviceId
from peer.machine import Machine
from peer.net.addresses import Address, outside_hosts
from peer.net.carriers import Tcp
from peer.net.codes import nameplate
from peer.net.contacts import other_machines
from peer.net.door import Door
from peer.net.hosts import tunnel_to
from peer.net.linking import Linker
from peer.net.links import Links
from peer.net.presence import Presence
from peer.net.routes import Route, Routes
from peer.net.shells import AGENT
from peer.net.signals import Signals
from peer.net.tasks import Tasks
from peer.web.service import Web

WATCH_SECONDS = 5


class Node:
    def __init__(self, machine: Machine, signals: Signals) -> None:
        self.machine, self.log = machine, machine.log
        self._tasks = Tasks(machine.spawn)
        self.links = Links(self.log, self._tasks.spawn, signals)
        self.routes = Routes(self.links, self._tasks.spawn, self.dial)
        self.linker = Linker(self.links, self.routes, lambda: self.presence.address)
        self.door = Door(machine, self.linker, self._tasks.spawn)
        self.presence: Presence = Presence(machine, self.routes, self.door.accept)

    async def run(self) -> None:
        works = self.routes.run(), self._follow_rosters(), self._follow_links(), self._watch()
        tasks = [asyncio.create_task(work) for work in works]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def close(self) -> None:
        await self.presence.close()
        await self._tasks.cancel()
        await self.links.close()

    async def show(self) -> None:
        """Listen and advertise while there is anyone to do it for."""
        invitation = self.door.invitation
        await self.presence.update(
            bool(invitation or other_machines(self.log)), nameplate(invitation.code) if invitation else ""
        )

    async def dial(self, route: Route) -> DeviceId:
        if not route.ssh:
            return await self.linker.link(Tcp(Address.parse(route.target)), route)
        tunnel, found, _ = await tunnel_to(self.machine, route)
        try:
            return await self.linker.link(tunnel, found)
        except BaseException:
            tunnel.close()
            raise

    async def use_agent(self, path: str) -> None:
        """An SSH agent's socket changes with each login, so a route whose agent is gone takes a caller's."""
        for route in [way.route for way in self.routes.ways.values() if way.route.ssh]:
            if not Path(route.environment.get(AGENT, "")).is_socket() and Path(path).is_socket():
                await self.routes.remember(structs.replace(route, environment=route.environment | {AGENT: path}))

    async def _follow_rosters(self) -> None:
        with self.machine.changes(lambda change: change.rosters) as changed:
            while await changed.wait():
                changed.clear()
                await self.show()
                self.links.stir()

    async def _follow_links(self) -> None:
        while True:
            await self.links.until(partial(lambda linked: self.links.devices != linked, self.links.devices))
            self.machine.service(Web).touch("links")

    async def _watch(self) -> None:
        """Notice a change of network or of settings, and a sleep, during which only the wall clock runs."""
        hosts, slept = outside_hosts(), time() - monotonic()
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            before, hosts, slept_before, slept = hosts, outside_hosts(), slept, time() - monotonic()
            if woke := slept - slept_before > WATCH_SECONDS:
                await self.presence.withdraw()
            if woke or hosts != before:
                self.links.probe()
                self.routes.hurry()
            await self.show()
