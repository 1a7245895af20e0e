"""Keeping the routes to other machines, and dialling each one again with growing delays."""

import asyncio
import random
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic

from crdt.clock import wall_ms
from crdt.errors import PeerError
from crdt.keys import DeviceId
from crdt.transaction import Local
from peer.sync.background import Spawn
from peer.sync.links.link_manager import LinkManager
from peer.sync.peer_status import has_space_in_common, members
from peer.sync.state import FORMER_HOSTS, ROUTES, Route
from peer.sync.transport.errors import ConnectFailed, NeedsPerson
from peer.sync.transport.messages import is_permanent

MAX_ADDRESSES = 4  # saved for one device
FIRST_DELAY = 0.5
LONGEST_DELAY = 30
LONGEST_SSH_DELAY = 120
REFUSED_DELAY = 600
LONGEST_REFUSED_DELAY = 6 * 3600
STABLE_SECONDS = 60


@dataclass
class RouteState:
    """A route, with its running attempt or last error, and the time at which the next attempt is due."""

    route: Route
    saved: bool
    due: float = 0
    delay: float = 0
    error: PeerError | None = None
    attempt: asyncio.Task[None] | None = None


class RouteTable:
    """Dials every route to every machine that is not linked, all at once, so that a dead one holds up no other."""

    def __init__(self, links: LinkManager, spawn: Spawn, dial: Callable[[Route], Awaitable[object]]) -> None:
        self._links = links
        self._log = links.log
        self._spawn = spawn
        self._dial = dial
        self.states = {key: RouteState(route, saved=True) for key, route in ROUTES.all(self._log).items()}

    async def run(self) -> None:
        while True:
            await self._drop(self._obsolete())
            waiting = self.dial_due()
            await self._links.wait(min(state.due for state in waiting) - monotonic() if waiting else None)

    def dial_due(self) -> list[RouteState]:
        """Start the attempts that are due, and return the routes that are not due yet."""
        linked = self._links.devices
        idle = [state for state in self.states.values() if not state.attempt and state.route.device not in linked]
        for state in idle:
            if state.due <= monotonic():
                state.attempt = self._spawn(self._attempt(state))
        return [state for state in idle if not state.attempt]

    def dialling(self) -> bool:
        """Return whether an attempt is under way that might yet link another machine."""
        return any(state.attempt and state.route.device not in self._links.devices for state in self.states.values())

    def retry_all(self, *, asked: bool = False) -> None:
        """Make every route due at once. A login that was refused is only repeated when the person asked."""
        for state in self.states.values():
            if asked or not isinstance(state.error, NeedsPerson):
                state.due = state.delay = 0
        self._links.wake_waiters()

    def set_discovered(self, addresses: Collection[str]) -> None:
        """Replace the addresses that came from mDNS. Such an address is saved only once it has led to a member."""
        routes = {str(route): route for route in map(Route, addresses)}
        self.states = {key: state for key, state in self.states.items() if state.saved or key in routes}
        for key, route in routes.items():
            self.states.setdefault(key, RouteState(route, saved=False))
        self._links.wake_waiters()

    def retry(self, addresses: Collection[str]) -> None:
        """Make the routes to these addresses due at once, because something new answers there."""
        for state in self.states.values():
            if not state.route.ssh and state.route.target in addresses:
                state.due = state.delay = 0
        self._links.wake_waiters()

    async def remember(self, route: Route, *, second_hand: bool = False) -> None:
        """Save a route. One that another machine reported is `second_hand`, and never replaces a known one."""
        if second_hand and str(route) in self.states:
            return
        state = self.states.setdefault(str(route), RouteState(route, saved=True))
        route.used = 0 if second_hand else wall_ms()
        state.route = route
        state.saved = True
        state.error = None
        if state.delay > LONGEST_SSH_DELAY:
            state.due = state.delay = 0
        await self._store(ROUTES.rows(self._log, {str(route): route}))
        self._links.wake_waiters()

    async def claim(self, route: Route) -> None:
        """Save the address at which a machine says that it listens.

        Its word does not replace what is known of that address. It is dialled instead, which shows who answers there.
        """
        state = self.states.get(str(route))
        if not state or state.route.device == route.device:
            await self.remember(route)
        elif not state.attempt:
            state.attempt = self._spawn(self._attempt(state))

    async def forget(self, state: RouteState) -> None:
        if state.attempt:
            state.attempt.cancel()
        await self._drop([str(state.route)])

    def addresses(self) -> list[Route]:
        """Return the saved TCP routes, the most recently used first."""
        saved = [state.route for state in self.states.values() if state.saved and not state.route.ssh]
        return sorted(saved, key=lambda route: -route.used)

    def _obsolete(self) -> list[str]:
        """Return the keys of saved routes to machines that are no longer wanted, and of each machine's oldest."""
        refusing = {
            state.route.device
            for state in self.states.values()
            if is_permanent(state.error) or isinstance(state.error, NeedsPerson)
        }
        wanted = members(self._log) - {device for device in refusing if not has_space_in_common(self._log, device)}
        obsolete = [key for key, state in self.states.items() if state.saved and state.route.device not in wanted]
        seen: Counter[DeviceId] = Counter()
        for route in self.addresses():
            seen[route.device] += 1
            if seen[route.device] > MAX_ADDRESSES:
                obsolete.append(str(route))
        return obsolete

    async def _drop(self, keys: list[str]) -> None:
        """Delete routes. An SSH host's last machine is remembered, so that the host is never taken for a new one."""
        dropped = [self.states.pop(key).route for key in dict.fromkeys(keys) if key in self.states]
        former_hosts = {str(route): route.device for route in dropped if route.ssh}
        if keys:
            await self._store(
                {**ROUTES.rows(self._log, dict.fromkeys(keys)), **FORMER_HOSTS.rows(self._log, former_hosts)}
            )

    async def _store(self, rows: Local) -> None:
        with suppress(PeerError):  # on a full disk, routes still serve from memory
            await self._log.append(local=rows)

    async def _attempt(self, state: RouteState) -> None:
        """Dial a route once, and set the time of the next attempt."""
        if not state.error and monotonic() - state.due > STABLE_SECONDS:
            state.delay = 0
        longest = LONGEST_SSH_DELAY if state.route.ssh else LONGEST_DELAY
        try:
            await self._dial(state.route)
            state.error = None
        except PeerError as error:
            # Logging in only to be refused by Peer is as costly to repeat as a login that fails.
            needs_person = state.route.ssh and is_permanent(error)
            hint = f"Run `peer sync {state.route.target}`, or add --forget to stop trying."
            state.error = NeedsPerson(str(error), hint=hint) if needs_person else error
            self._report(state.route.device)
        finally:
            if isinstance(state.error, NeedsPerson):
                state.delay = min(max(2 * state.delay, REFUSED_DELAY), LONGEST_REFUSED_DELAY)
            else:
                state.delay = min(max(2 * state.delay, FIRST_DELAY), longest)
            state.due = monotonic() + state.delay * random.uniform(0.75, 1)
            state.attempt = None
            self._links.wake_waiters()

    def _report(self, device: DeviceId) -> None:
        """Record the most useful error among a machine's routes.

        That is one from a route on which something answered, or else from the route that worked most recently.
        """
        failed = [state for state in self.states.values() if device and state.route.device == device and state.error]
        if failed:
            most_useful = max(failed, key=lambda state: (not isinstance(state.error, ConnectFailed), state.route.used))
            self._links.record_error(device, most_useful.error)
