"""Which agents are at work. It is kept in memory and shown over live links: nothing of it is logged."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct, structs

from crdt.body import decode
from crdt.entry import LOCAL, SpaceId
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.log import wall_ms
from crdt.messages import Speaker
from crdt.sessions import Place
from peer.machine import Machine
from peer.net.service import Network
from peer.spaces.service import Spaces

TOPIC = "who"
LIVE_MS = 15 * 60_000
PRECISION_MS = 30_000
MAX_SHARED_BYTES = 60_000


class Sighting(Struct, frozen=True):
    speaker: Speaker
    place: Place
    time: int
    ended: bool = False  # kept for a while, or the session's fresh transcript would show it as live


class Presence:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._here: dict[str, Sighting] = {}
        self._subscribed = Counter[str]()
        self._shared: dict[SpaceId, bytes] = {}
        self._changed = asyncio.Event()

    def saw(self, speaker: Speaker, place: Place, *, ended: bool = False) -> None:
        if not speaker.session:
            return
        seen = Sighting(speaker, Place(place.root, place.remote, place.root_commit, place.main_root), wall_ms(), ended)
        known = self._here.get(speaker.session)
        if not known or seen.time - known.time > PRECISION_MS or structs.replace(known, time=seen.time) != seen:
            self._here[speaker.session] = seen
            self._changed.set()

    @contextmanager
    def staying(self, speaker: Speaker) -> Iterator[None]:
        """Count a session as live for as long as it listens."""
        self._subscribed[speaker.session] += 1
        try:
            yield
        finally:
            self._subscribed -= Counter([speaker.session])

    def sightings(self) -> list[tuple[DeviceId, Sighting]]:
        """Return this machine's, and those of each linked one."""
        replica, network = self.machine.replica, self.machine.service(Network)
        found = [(replica.me, one) for one in self._here.values()]
        for space in replica.shared_with(replica.me):
            for device, value in network.shared(TOPIC, space).items():
                with suppress(Malformed):
                    found += [(device, one) for one in decode(value, list[Sighting])]
        return found

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), 60 if self._here else None)
            self._changed.clear()
            for session in self._subscribed.keys() & self._here.keys():
                self._here[session] = structs.replace(self._here[session], time=wall_ms())
            self._here = {session: one for session, one in self._here.items() if one.time > wall_ms() - LIVE_MS}
            self._share()
            await asyncio.sleep(0.1)

    def _share(self) -> None:
        """Show each session only to the machines that would receive its transcript."""
        from peer.capture.service import Capture

        spaces: dict[SpaceId, list[Sighting]] = {space: [] for space in self._shared}
        for one in sorted(self._here.values(), key=lambda one: -one.time):
            space = self.machine.service(Spaces).space_for(one.place)
            if space != LOCAL and not self.machine.service(Capture).excludes(one.place):
                spaces.setdefault(space, []).append(one)
        for space, sightings in spaces.items():
            while len(value := msgspec.msgpack.encode(sightings)) > MAX_SHARED_BYTES:
                del sightings[len(sightings) // 2 :]
            if value != self._shared.get(space):
                self._shared[space] = value
                self.machine.service(Network).share(TOPIC, value, space)
