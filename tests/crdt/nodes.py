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
    """A connection that fails once after `calls_left` more writes, which may be in the middle of a transaction."""

    calls_left = None  # None while no failure is planned
    has_failed = False

    def _fail_if_due(self):
        if self.calls_left is None:
            return
        if self.calls_left == 0:
            self.calls_left = None
            self.has_failed = True
            raise sqlite3.OperationalError("disk I/O error")
        self.calls_left -= 1

    async def executemany(self, statement, rows):
        self._fail_if_due()
        self.db.executemany(statement, rows)

    async def commit(self):
        self._fail_if_due()
        self.db.commit()


class Node:
    """A simulated machine, with its own disk and clock."""

    def __init__(self, name, random):
        self.name = name  # copies of a machine share its name
        self.random = random
        self.disk = Disk(sqlite3.connect(":memory:"))
        self.time = 1_800_000_000_000
        self.backup = None
        self.links = []
        self.acknowledged = set()  # the words whose writing succeeded here
        self.forgotten = set()  # the words that were forgotten here

    @classmethod
    async def new(cls, name, random):
        node = cls(name, random)
        await migrate(node.disk)
        return await node.restart()

    async def restart(self):
        self.claims = {}
        self.writer = self.random.getrandbits(32)
        self.log = await Log(self.disk, Store(self.disk.db), lambda: self.time).named(self.name)
        self.log.listeners.append(self._notify_links)
        return self

    def _notify_links(self, change):
        for link in self.links:
            link.changed(self, change)

    async def copy(self):
        copy = Node(self.name, self.random)
        self.disk.db.backup(copy.disk.db)
        copy.acknowledged = set(self.acknowledged)
        copy.forgotten = set(self.forgotten)
        return await copy.restart()


class Link:
    """A connection between two nodes. Its frames keep their order, as over TLS, but it may end at any frame."""

    def __init__(self, nodes, ledger):
        self.nodes = nodes
        self.ledger = ledger
        self.sides = [Exchange(node.log, nodes[1 - side].log.me, node.claims) for side, node in enumerate(nodes)]
        self.in_flight = deque(), deque()  # by sender
        self.stale = [True, True]  # whether each side has a change to announce
        for node in nodes:
            node.links.append(self)

    @classmethod
    async def open(cls, node, other, ledger):
        """Return a link, or None unless each counts the other a member. A stranger may first prove that it is one."""
        for caller, called in (node, other), (other, node):
            if called.log.shared_with(caller.log.me):
                continue
            for space in set(caller.log.shared_with(called.log.me)) & called.log.rosters.keys():
                proof = caller.log.proof(space)
                if called.log.is_proved(caller.log.me, space, proof):
                    await called.log.accept(proof, spaces={space})
        if node.log.shared_with(other.log.me) and other.log.shared_with(node.log.me):
            return cls((node, other), ledger)
        return None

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
            self.in_flight[side].append(encode_frame(frame))

    async def step(self, side):
        """Deliver one frame from a side, and say whether there was one."""
        exchange = self.sides[side]
        if not self.in_flight[side] and (self.stale[side] or not exchange.settled):
            self.stale[side] = False
            self.send(side, exchange.announce() + exchange.poll())
        if not self.in_flight[side]:
            return False
        frame = decode_frame(self.in_flight[side].popleft())
        receiver = 1 - side
        self.send(receiver, await self.sides[receiver].receive(frame))
        return True

    async def drain(self):
        """Deliver frames until there are none left, and say whether there were any."""
        for steps in range(5000):
            delivered = [await self.step(0), await self.step(1)]
            if not any(delivered):
                return steps > 0
        raise AssertionError("A link never fell quiet.")


def all_entries(log):
    """Return a log's entries in the order of their rows, each with its body if that is held."""
    return [log.store.whole(row.entry.hash) or row.entry for row in reversed(list(log.store.newest_first()))]
