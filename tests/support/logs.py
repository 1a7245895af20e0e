"""Real logs and real exchanges, in memory and on one thread."""

import sqlite3
from collections import deque

from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import PERSONAL, Draft, new_subject
from crdt.exchange import Exchange
from crdt.frames import decode_frame, encode_frame
from crdt.log import Log, migrate, statement_draft
from crdt.roster import Admission
from crdt.store import Store


class InlineConnection:
    """A stand-in for an aiosqlite connection, which runs each call at once instead of on a thread."""

    def __init__(self, db):
        self.db = db

    async def execute_fetchall(self, *arguments):
        return self.db.execute(*arguments).fetchall()

    def __getattr__(self, name):
        async def call(*arguments):
            return getattr(self.db, name)(*arguments)

        return call


async def memory_log(name, now=wall_ms, copy_of=None):
    """Return a log in an in-memory database. With `copy_of` it is a clone of that log, with the same key."""
    db = sqlite3.connect(":memory:")
    if copy_of:
        copy_of.store.db.backup(db)
    await migrate(InlineConnection(db))
    return await Log(InlineConnection(db), Store(db), now).named(name)


async def pair(log, other):
    """Make two logs admit each other to the personal space."""
    await log.append([statement_draft(Admission(other.me))])
    await other.append([statement_draft(Admission(log.me))])
    await log.accept(other.proof(PERSONAL))
    await other.accept(log.proof(PERSONAL))


async def paired(*names):
    """Return a new log for each name. The first is paired with each of the others."""
    logs = [await memory_log(name) for name in names]
    for log in logs[1:]:
        await pair(logs[0], log)
    return logs


async def write(log, text, space=PERSONAL, subject=None, kind="text"):
    """Append a text and return its entry, or None if its subject is forgotten."""
    entries = await log.append([Draft(kind, subject or new_subject(), pack(text), space)])
    return entries[0] if entries else None


def texts(log, kind="text"):
    return sorted(record.entry.read(str) for record in log.store.records_of_kind(kind))


async def sync(log, other, frames=100_000, tamper=lambda frame: frame):
    """Run an exchange until it is quiet or `frames` have crossed. Return the encoded frames."""
    sides = Exchange(log, other.me), Exchange(other, log.me)
    in_flight = deque()  # (the receiving side's number, frame)
    crossed = []
    while len(crossed) < frames:
        if not in_flight:
            for sender, side in enumerate(sides):
                in_flight += [(1 - sender, frame) for frame in side.announce() + side.poll()]
            if not in_flight:
                break
        receiver, frame = in_flight.popleft()
        encoded = encode_frame(tamper(frame))
        crossed.append(encoded)
        answers = await sides[receiver].receive(decode_frame(encoded))
        in_flight += [(1 - receiver, answer) for answer in answers]
    return crossed
