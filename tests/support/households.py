"""One person's laptop and desktop, and a teammate, with `shop` shared, `hobby` personal and `diary` local."""

from dataclasses import dataclass

import pytest
import zstandard

from crdt.backlog import Progress, reach
from crdt.scrubs import unwrap
from peer.memory import places
from peer.memory.relay import Relay
from peer.sync.state import PEER_RECORDS, PeerRecord
from tests.support.conversations import Conversation, repository
from tests.support.inprocess import Local
from tests.support.logs import pair, sync
from tests.support.teams import teammates

EVERYONE = {"laptop", "desktop", "mate"}
OWN = {"laptop", "desktop"}
LAPTOP = {"laptop"}


@dataclass
class Household:
    laptop: Local
    desktop: Local  # not in the team's space
    mate: Local

    def __post_init__(self):
        home = self.laptop.home
        self.shop = repository(home / "shop", "github.com/acme/shop")
        self.hobby = repository(home / "hobby", "github.com/me/hobby")
        self.diary = repository(home / "diary")

    def talk(self, cwd, machine=None):
        return Conversation((machine or self.laptop).home, cwd)

    async def settle(self):
        """Capture and sync until nothing more happens."""
        for machine in self.laptop, self.desktop:
            await machine("index")
        await exchange(self.laptop, self.desktop)
        await self.laptop.machine.service(Relay).serve()
        await exchange(self.laptop, self.desktop)
        await exchange(self.laptop, self.mate)

    def holders(self, word):
        """Name the machines whose logs hold a word."""
        machines = self.laptop, self.desktop, self.mate
        return {machine.home.name for machine in machines if any(word.encode() in body for body in bodies(machine))}


async def exchange(one, other):
    """Sync two machines, and let each note what the other holds, as a link does."""
    await sync(one.log, other.log)
    for machine, peer in (one, other), (other, one):
        spaces = peer.log.shared_with(machine.log.me)
        held = {space: Progress(reach(peer.log.heads.get(space, ()))) for space in spaces}
        await PEER_RECORDS.put(machine.machine, peer.log.me.hex(), PeerRecord(progress=held))


def bodies(machine):
    """Return the contents of a log's entries, and of the copies that its scrubs hold."""
    entries = [entry for _, entry in machine.log.store.records_after(0, 1 << 30)]
    return [zstandard.decompress(body) for entry in entries for body in {entry.body, unwrap(entry, ()).body}]


@pytest.fixture
async def household(local, monkeypatch):
    laptop, mate, _ = await teammates(local)
    desktop = await local("desktop")
    await pair(laptop.log, desktop.log)
    monkeypatch.setenv("HOME", str(laptop.home))
    monkeypatch.setattr(places, "PLACE_SECONDS", 1e-6)  # tests change folders faster than people do
    made = Household(laptop, desktop, mate)
    await laptop("space assign", made.shop, "team", "--yes")
    await laptop("space assign", made.diary, "local")
    await made.settle()
    return made
