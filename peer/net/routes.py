"""Where other machines can be dialled, and when to try each way next."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from msgspec import Struct

from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.log import wall_ms
from peer.net.carriers import Unreachable
from peer.net.contacts import NeedsPerson, has_space_in_common, members
from peer.net.links import Links
from peer.net.messages import is_lasting
from peer.net.tasks import Spawn

ROUTES = "route"  # the local topic
MAX_ADDRESSES = 4  # saved for one device
FIRST_DELAY = 0.5
LONGEST_DELAY, LONGEST_SSH_DELAY = 30, 120
REFUSED_DELAY, LONGEST_REFUSED_DELAY = 600, 6 * 3600
STABLE_SECONDS = 60


class Route(Struct, omit_defaults=True):
    target: str  # HOST:PORT, or whatever `ssh` would be given
    ssh: bool = False
    device: DeviceId = b""  # who was last found there
    used: int = 0
    command: str = ""  # where `peer` is on an SSH host
    environment: dict[str, str] = {}  # what the last login took from its caller's

    def __str__(self) -> str:
        return f"{'ssh' if self.ssh else 'lan'} {self.target}"


@dataclass
class Way:
    """A route, and how dialling it goes."""

    route: Route
    saved: bool
    due: float = 0
    delay: float = 0
    error: PeerError | None = None
    attempt: asyncio.Task[None] | None = None


class Routes:
    """Dials every route to every machine that is not linked, all at once, so that a dead one holds up no other."""

    def __init__(self, links: Links, spawn: Spawn, dial: Callable[[Route], Awaitable[object]]) -> None:
        self._links, self._log, self._spawn, self._dial = links, links.log, spawn, dial
        self.ways = {key: Way(route, saved=True) for key, route in self._log.store.locals(ROUTES, Route).items()}

    async def run(self) -> None:
        while True:
            await self._drop(self._obsolete())
            waiting = self.dial_due()
            await self._links.wait(min(way.due for way in waiting) - monotonic() if waiting else None)

    def dial_due(self) -> list[Way]:
        """Start the attempts that are due, and return the ways that wait for their turn."""
        linked = self._links.devices
        idle = [way for way in self.ways.values() if not way.attempt and way.route.device not in linked]
        for way in idle:
            if way.due <= monotonic():
                way.attempt = self._spawn(self._try(way))
        return [way for way in idle if not way.attempt]

    def dialling(self) -> bool:
        """Return whether an attempt is under way that might yet link another machine."""
        return any(way.attempt and way.route.device not in self._links.devices for way in self.ways.values())

    def hurry(self, *, asked: bool = False) -> None:
        """Try again at once. A login that was refused is only repeated when the person asked."""
        for way in self.ways.values():
            if asked or not isinstance(way.error, NeedsPerson):
                way.due = way.delay = 0
        self._links.stir()

    def sighted(self, addresses: Collection[str]) -> None:
        """Follow what mDNS advertises now. An address is saved only once it has led to a member."""
        routes = {str(route): route for route in map(Route, addresses)}
        self.ways = {key: way for key, way in self.ways.items() if way.saved or key in routes}
        for key, route in routes.items():
            self.ways.setdefault(key, Way(route, saved=False))
        self._links.stir()

    def retry(self, addresses: Collection[str]) -> None:
        """Something new answers at these addresses, be it a restart or another machine."""
        for way in self.ways.values():
            if not way.route.ssh and way.route.target in addresses:
                way.due = way.delay = 0
        self._links.stir()

    async def remember(self, route: Route, *, hearsay: bool = False) -> None:
        if hearsay and str(route) in self.ways:
            return
        way = self.ways.setdefault(str(route), Way(route, saved=True))
        route.used = 0 if hearsay else wall_ms()
        way.route, way.saved, way.error = route, True, None
        if way.delay > LONGEST_SSH_DELAY:
            way.due = way.delay = 0
        await self._store({str(route): route})
        self._links.stir()

    async def forget(self, way: Way) -> None:
        if way.attempt:
            way.attempt.cancel()
        await self._drop([str(way.route)])

    def addresses(self) -> list[Route]:
        """Return the saved TCP routes, the most recently used first."""
        saved = [way.route for way in self.ways.values() if way.saved and not way.route.ssh]
        return sorted(saved, key=lambda route: -route.used)

    def _obsolete(self) -> list[str]:
        current = members(self._log)
        refusing = (way for way in self.ways.values() if is_lasting(way.error) or isinstance(way.error, NeedsPerson))
        current -= {way.route.device for way in refusing if not has_space_in_common(self._log, way.route.device)}
        gone = [key for key, way in self.ways.items() if way.saved and way.route.device not in current]
        by_device: dict[DeviceId, list[str]] = {}
        for route in self.addresses():
            by_device.setdefault(route.device, []).append(str(route))
        return gone + [key for keys in by_device.values() for key in keys[MAX_ADDRESSES:]]

    async def _drop(self, keys: list[str]) -> None:
        for key in keys:
            self.ways.pop(key, None)
        if keys:
            await self._store(dict.fromkeys(keys))

    async def _store(self, routes: dict[str, Route | None]) -> None:
        with suppress(PeerError):  # on a full disk, routes still serve from memory
            await self._log.append(local={(ROUTES, key): route for key, route in routes.items()})

    async def _try(self, way: Way) -> None:
        if not way.error and monotonic() - way.due > STABLE_SECONDS:
            way.delay = 0
        longest = LONGEST_SSH_DELAY if way.route.ssh else LONGEST_DELAY
        try:
            await self._dial(way.route)
            way.error = None
        except PeerError as error:
            # An SSH login that leads nowhere is as costly to repeat as one that fails.
            lasting = way.route.ssh and is_lasting(error)
            hint = f"Run `peer sync {way.route.target}`, or add --forget to stop trying."
            way.error = NeedsPerson(str(error), hint=hint) if lasting else error
            self._report(way.route.device)
        finally:
            if isinstance(way.error, NeedsPerson):
                way.delay = min(max(2 * way.delay, REFUSED_DELAY), LONGEST_REFUSED_DELAY)
            else:
                way.delay = min(max(2 * way.delay, FIRST_DELAY), longest)
            way.due, way.attempt = monotonic() + way.delay * random.uniform(0.75, 1), None
            self._links.stir()

    def _report(self, device: DeviceId) -> None:
        """Of several ways that fail, tell of one where something answered, and else of the latest that worked."""
        failed = [way for way in self.ways.values() if device and way.route.device == device and way.error]
        if failed:
            telling = max(failed, key=lambda way: (not isinstance(way.error, Unreachable), way.route.used))
            self._links.fail(device, telling.error)
