"""The machines, disks and links of the simulation."""

import sqlite3
from collections import deque

from crdt.exchange import Exchange
from crdt.frames import decode_frame, encode_frame
from crdt.log import Log, migrate
from crdt.store import Store
from tests.support.logs import InlineConnection

SECRETS = ["secret-one", "secret-two", "one secret"]


class Disk(InlineConnection):
    """Fails once, some calls from now, which may be in the middle of a transaction."""

    calls_left, failures = None, 0

    def _wear(self):
        if self.calls_left == 0:
            self.calls_left, self.failures = None, 1
            raise sqlite3.OperationalError("disk I/O error")
        self.calls_left = self.calls_left and self.calls_left - 1

    async def executemany(self, statement, rows):
        self._wear()
        self.db.executemany(statement, rows)

    async def commit(self):
        self._wear()
        self.db.commit()


class Node:
    def __init__(self, name, random):
        self.name, self.random = name, random  # copies of a machine share its name
        self.disk = Disk(sqlite3.connect(":memory:"))
        self.time, self.backup, self.links = 1_800_000_000_000, None, []
        self.acknowledged, self.forgotten = set(), set()

    @classmethod
    async def new(cls, name, random):
        node = cls(name, random)
        await migrate(node.disk)
        return await node.restart()

    async def restart(self):
        self.claims, self.writer = {}, self.random.getrandbits(32)
        self.log = await Log(self.disk, Store(self.disk.db), lambda: self.time).named(self.name)
        self.log.listeners.append(lambda change: [link.changed(self, change) for link in self.links])
        return self

    async def copy(self):
        copy = Node(self.name, self.random)
        self.disk.db.backup(copy.disk.db)
        copy.acknowledged, copy.forgotten = set(self.acknowledged), set(self.forgotten)
        return await copy.restart()


class Link:
    """Frames keep their order on one link, as over TLS. Links race each other, and end at any frame."""

    def __init__(self, nodes, ledger):
        self.nodes, self.ledger = nodes, ledger
        self.sides = [Exchange(node.log, nodes[1 - side].log.me, node.claims) for side, node in enumerate(nodes)]
        self.flying = deque(), deque()  # by sender
        self.stale = [True, True]
        for node in nodes:
            node.links.append(self)

    @classmethod
    async def open(cls, one, other, ledger):
        for caller, called in (one, other), (other, one):
            if not called.log.shared_with(caller.log.me):
                for space in set(caller.log.shared_with(called.log.me)) & called.log.rosters.keys():
                    if called.log.is_proved(caller.log.me, space, proof := caller.log.proof(space)):
                        await called.log.accept(proof, spaces={space})
        known = one.log.shared_with(other.log.me) and other.log.shared_with(one.log.me)
        return cls((one, other), ledger) if known else None

    def close(self):
        for node, side in zip(self.nodes, self.sides, strict=True):
            side.close()
            node.links.remove(self)

    def changed(self, node, change):
        side = self.nodes.index(node)
        self.stale[side] = True
        self.send(side, self.sides[side].push(change))

    def send(self, side, frames):
        for frame in frames:
            self.ledger.check_sent(self.nodes[side].log, self.sides[side].remote, frame)
            self.flying[side].append(encode_frame(frame))

    async def step(self, side):
        """Deliver one frame from a side, and say whether there was one."""
        exchange = self.sides[side]
        if not self.flying[side] and (self.stale[side] or not exchange.settled):
            self.stale[side] = False
            self.send(side, exchange.announce() + exchange.poll())
        if not self.flying[side]:
            return False
        self.send(1 - side, await self.sides[1 - side].receive(decode_frame(self.flying[side].popleft())))
        return True

    async def drain(self):
        for steps in range(5000):
            if not (await self.step(0) | await self.step(1)):
                return steps > 0
        raise AssertionError("A link never fell quiet.")


def whole_entries(log):
    return [log.store.whole(held.entry.hash) or held.entry for held in reversed(log.store.latest(1 << 30))]
