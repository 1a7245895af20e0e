"""Real logs and real exchanges, in memory and on one thread."""

import sqlite3
from collections import deque

from crdt.body import pack
from crdt.entry import PERSONAL, Draft, new_subject
from crdt.exchange import Exchange
from crdt.frames import decode_frame, encode_frame
from crdt.log import Log, migrate, statement_draft, wall_ms
from crdt.roster import Admission
from crdt.store import Store


class InlineConnection:
    """The calls that a log makes on aiosqlite, without its thread."""

    def __init__(self, db):
        self.db = db

    async def execute_fetchall(self, *arguments):
        return self.db.execute(*arguments).fetchall()

    def __getattr__(self, name):
        async def call(*arguments):
            return getattr(self.db, name)(*arguments)

        return call


async def memory_log(name, now=wall_ms, copy_of=None):
    db = sqlite3.connect(":memory:")
    if copy_of:
        copy_of.store.db.backup(db)
    await migrate(InlineConnection(db))
    return await Log(InlineConnection(db), Store(db), now).named(name)


async def pair(one, other):
    await one.append([statement_draft(Admission(other.me))])
    await other.append([statement_draft(Admission(one.me))])
    await one.accept(other.proof(PERSONAL))
    await other.accept(one.proof(PERSONAL))


async def paired(*names):
    logs = [await memory_log(name) for name in names]
    for log in logs[1:]:
        await pair(logs[0], log)
    return logs


async def write(log, text, space=PERSONAL, subject=None, kind="text"):
    entries = await log.append([Draft(kind, subject or new_subject(), pack(text), space)])
    return entries[0] if entries else None


def texts(log, kind="text"):
    return sorted(record.entry.read(str) for record in log.store.records_of_kind(kind))


async def sync(one, other, frames=100_000, tamper=lambda frame: frame):
    """Run an exchange until it is quiet or `frames` have crossed. Return the encoded frames."""
    sides = Exchange(one, other.me), Exchange(other, one.me)
    flying, crossed = deque(), []
    while len(crossed) < frames:
        if not flying:
            for sender, side in enumerate(sides):
                flying += [(1 - sender, frame) for frame in side.announce() + side.poll()]
            if not flying:
                break
        receiver, frame = flying.popleft()
        crossed.append(encode_frame(tamper(frame)))
        flying += [(1 - receiver, answer) for answer in await sides[receiver].receive(decode_frame(crossed[-1]))]
    return crossed
