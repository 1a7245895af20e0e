"""Which agent sessions are live. This is held in the process and shared over open links, and is never logged."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct, structs

from crdt.body import decode
from crdt.clock import wall_ms
from crdt.entry import LOCAL, SpaceId
from crdt.errors import Malformed
from crdt.keys import DeviceId
from crdt.messages import Speaker
from crdt.sessions import Place
from index.core.machines import Machines
from peer.memory.spaces import Spaces
from peer.runtime.machine import Machine
from peer.runtime.waiting import wait_at_most
from peer.sync.service import Network

LINK_TOPIC = "who"
LIVE_MS = 15 * 60_000  # how long a session counts as live after it was last seen
PRECISION_MS = 30_000  # a sighting that differs only in its time is not recorded again sooner
REFRESH_SECONDS = 60
SHARE_PAUSE = 0.1  # seconds
MAX_SHARED_BYTES = 60_000


class Sighting(Struct, frozen=True):
    """When and where a session was last seen."""

    speaker: Speaker
    place: Place
    time: int
    ended: bool = False  # kept for a while, or the session's fresh transcript would show it as live


class Presence:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._local: dict[str, Sighting] = {}  # by session
        self._listening = Counter[str]()  # by session: its open waits and subscriptions
        self._shared: dict[SpaceId, bytes] = {}
        self._changed = asyncio.Event()

    def record(self, speaker: Speaker, place: Place, *, ended: bool = False) -> None:
        if not speaker.session:
            return
        without_branch = Place(place.root, place.remote, place.root_commit, place.main_root)
        new = Sighting(speaker, without_branch, wall_ms(), ended)
        known = self._local.get(speaker.session)
        if not known or new.time - known.time > PRECISION_MS or structs.replace(known, time=new.time) != new:
            self._local[speaker.session] = new
            self._changed.set()

    @contextmanager
    def keep_live(self, speaker: Speaker) -> Iterator[None]:
        """Count a session as live for as long as it listens."""
        self._listening[speaker.session] += 1
        try:
            yield
        finally:
            self._listening -= Counter([speaker.session])

    def sightings(self) -> list[tuple[DeviceId, Sighting]]:
        """Return the sightings of this machine and of each linked one."""
        machines = Machines.of(self.machine.replica)
        network = self.machine.service(Network)
        sightings = [(machines.me, sighting) for sighting in self._local.values()]
        for space, roster in machines.rosters.items():
            if space == LOCAL or machines.me not in roster.members:
                continue
            for device, encoded in network.shared(LINK_TOPIC, space).items():
                with suppress(Malformed):
                    sightings += [(device, sighting) for sighting in decode(encoded, list[Sighting])]
        return sightings

    async def run(self) -> None:
        """Keep the sightings up to date, and share them whenever they change."""
        while True:
            await wait_at_most(self._changed, REFRESH_SECONDS if self._local else None)
            self._changed.clear()
            now = wall_ms()
            for session in self._listening.keys() & self._local.keys():
                self._local[session] = structs.replace(self._local[session], time=now)
            self._local = {session: last for session, last in self._local.items() if last.time > now - LIVE_MS}
            self._share()
            await asyncio.sleep(SHARE_PAUSE)

    def _share(self) -> None:
        """Show each session only to the machines that would receive its transcript."""
        by_space: dict[SpaceId, list[Sighting]] = {space: [] for space in self._shared}
        policy = self.machine.service(Spaces).policy()
        for sighting in sorted(self._local.values(), key=lambda sighting: -sighting.time):
            for space in policy.capture_audience(sighting.place).spaces:
                if space != LOCAL and policy.machines.is_in(space):
                    by_space.setdefault(space, []).append(sighting)
        for space, sightings in by_space.items():
            while len(encoded := msgspec.msgpack.encode(sightings)) > MAX_SHARED_BYTES:
                del sightings[len(sightings) // 2 :]
            if encoded != self._shared.get(space):
                self._shared[space] = encoded
                self.machine.service(Network).share(LINK_TOPIC, encoded, space)
