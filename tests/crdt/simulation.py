"""A seeded simulation of machines that run the real log, roster and exchange code through crashes and partitions.

Run more seeds than CI does with `python -m tests.crdt.simulation FIRST COUNT`.
"""

import asyncio
import random
import sqlite3
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import combinations
from unittest.mock import patch

from crdt.body import pack
from crdt.entry import LOCAL, PERSONAL, Draft, new_subject
from crdt.erasure import Tombstone
from crdt.errors import PeerError
from crdt.forgetting import fresh_start, may_forget, tombstones
from crdt.items import NOTE, edit_item, read_item
from crdt.log import statement_draft
from crdt.membership import founding, leave, missing_cards, revocations
from crdt.roster import Admission
from crdt.scrubs import scrubbing
from crdt.secrets import FINGERPRINT, FINGERPRINTS, fingerprint_of, masked_text
from crdt.sessions import CHUNK
from tests.crdt import invariants
from tests.crdt.nodes import SECRETS, Link, Node, all_entries
from tests.support.logs import pair

MAX_NODES = 20
# How often each action is taken. An action is the method of `World` that has its name.
WEIGHTS = {"write": 14, "edit": 8, "link": 14, "deliver": 22, "drain": 6, "partition": 2, "replay": 4, "pair": 3}
WEIGHTS |= {"forget": 4, "unforget": 2, "scrub": 3, "found": 2, "invite": 4, "revoke": 2, "leave": 1}
WEIGHTS |= {"crash": 2, "fail": 2, "back_up": 2, "restore": 2, "clone": 2, "skew": 1}


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.size = MAX_NODES if seed % 250 == 7 else self.random.choice([2, 3, 3, 3, 4, 4, 5])
        self.weights = WEIGHTS | {"claim": 3} if seed % 4 == 0 else WEIGHTS
        self.nodes = []
        self.links = []
        self.subjects = []
        self.words = 0
        self.ledger = invariants.Ledger()
        self.done = Counter()  # how often each kind of trouble really happened

    async def run(self):
        for number in range(self.size):
            node = await Node.new(f"m{number}", self.random)
            if self.nodes and self.random.random() < 0.75:
                await self.join(node, self.random.choice(self.nodes))
            self.nodes.append(node)
        # Each seed stresses some kinds of trouble and leaves others out, which reaches deeper than an even mix.
        weights = []
        for weight in self.weights.values():
            lowest_factor = 1 if weight > 4 else 0  # the common actions are never left out
            weights.append(weight * self.random.choice([lowest_factor, 1, 1, 3]))
        for action in self.random.choices(list(self.weights), weights, k=25 + 8 * self.size):
            await self.act(action, self.random.choice(self.nodes))
        await self.settle()

    async def act(self, action, node):
        try:
            await getattr(self, action)(node)
        except PeerError as error:
            if not isinstance(error.__cause__, sqlite3.Error):
                raise
            self.done["failed writes"] += 1
            for failed in self.nodes:
                if not failed.disk.has_failed:
                    continue
                if self.random.random() < 0.5:
                    await self.crash(failed)
                else:
                    self.disconnect(failed)
                failed.disk.has_failed = False

    # What people and agents do.

    def choose_space(self, node):
        return self.random.choice([PERSONAL, LOCAL, *node.log.shared_with(node.log.me) * 3])

    def word(self):
        self.words += 1
        return f"<{self.words}>"

    async def write(self, node):
        if not self.subjects or self.random.random() < 0.6:
            self.subjects.append(new_subject())
        subject = self.random.choice(self.subjects[-4:])
        space = self.choose_space(node)
        word = self.word()
        text = " ".join([word, *self.random.sample(SECRETS, self.random.randrange(3))])
        for entry in await node.log.append([Draft(CHUNK, subject, pack(text), space)]):
            self.ledger.wrote(node, entry, word)

    def choose_note(self, node):
        """Return the subject and space of a note to edit: mostly one that the node holds, else a new one."""
        notes = [record.entry.header for record in node.log.store.records_of_kind(NOTE)]
        writable = [LOCAL, *node.log.shared_with(node.log.me)]
        if notes and self.random.random() < 0.7:
            header = self.random.choice(notes)
            if header.space in writable:
                return header.subject, header.space
        return new_subject(), self.choose_space(node)

    async def edit(self, node):
        subject, space = self.choose_note(node)
        generation = node.log.generation(subject)
        earlier = [
            entry
            for _, entry in node.log.store.records_of(subject)
            if (entry.header.kind, entry.header.space, entry.header.generation) == (NOTE, space, generation)
        ]
        word = self.word()
        text = masked_text(f"{read_item(earlier).text} {word} {self.random.choice(SECRETS)}", node.log.fingerprints)
        body = edit_item(earlier, 1, text, {"last": self.words}, node.writer)
        for entry in await node.log.append([Draft(NOTE, subject, body, space)]):
            self.ledger.wrote(node, entry, word)

    async def forget(self, node):
        records = node.log.store.records_of_kind(self.random.choice([CHUNK, NOTE]))
        if not records:
            return
        subject = self.random.choice(records).entry.header.subject
        if may_forget(node.log, subject):
            words = invariants.words_in(node.log, subject)
            written = await node.log.append(tombstones(node.log, subject, Tombstone("text", 0)))
            self.ledger.forgot(node, written, words)
            self.done["forget"] += 1

    async def unforget(self, node):
        if forgotten := [subject for subject in node.log.erasers.by_subject if node.log.generation(subject) is None]:
            self.subjects.append(self.random.choice(forgotten))
            await node.log.append(fresh_start(node.log, self.subjects[-1]))

    async def scrub(self, node):
        secret = self.random.choice(SECRETS).encode()
        await node.log.append([Draft(FINGERPRINT, FINGERPRINTS, pack(fingerprint_of(secret, 0)))])
        await self.apply_scrubs(node)

    async def apply_scrubs(self, node):
        log = node.log
        subjects = invariants.subjects_in(log) if log.fingerprints or log.erasers.by_subject else []
        drafts = [draft for subject in subjects for draft in scrubbing(log, subject, log.fingerprints, 0).drafts]
        if drafts:
            self.ledger.note_tombstones(await log.append(drafts))
            self.done["scrub"] += 1
        return bool(drafts)

    async def join(self, node, other):
        self.ledger.paired(node, other)
        await pair(node.log, other.log)

    async def pair(self, node):
        other = self.random.choice(self.nodes)
        if other.log.me not in node.log.personal.ever_admins:
            await self.join(node, other)

    async def found(self, node):
        space, drafts = founding(node.log, "team")
        self.ledger.invited(node, space)
        await node.log.append(drafts)
        await self.invite(node)

    async def invite(self, node):
        spaces = [space for space in node.log.shared_with(node.log.me) if space != PERSONAL]
        if not spaces:
            return
        space = self.random.choice(spaces)
        other = self.random.choice(self.nodes)
        by_admin = node.log.me in node.log.rosters[space].ever_admins
        if by_admin:
            self.ledger.invited(other, space)
        else:
            self.ledger.sponsors.add((space, other.name, node.log.me))
        await node.log.append([statement_draft(Admission(other.log.me, admin=self.random.random() < 0.3), space)])
        if by_admin and other.log.me not in node.log.personal.members:
            await other.log.accept(node.log.proof(space), spaces={space})
            await other.log.append(missing_cards(other.log))

    async def revoke(self, node):
        other = self.random.choice(self.nodes)
        pairs = [(node, other)]
        if self.random.choice([False, False, True]):  # the two revoke each other at the same time
            pairs.append((other, node))
        for signer, target in pairs:
            spaces = signer.log.shared_with(target.log.me)
            if signer.log.me == target.log.me or not spaces:
                continue
            space = self.random.choice(spaces)
            if entries := await signer.log.append(revocations(signer.log, target.log.me, space)):
                self.ledger.revoked(entries, target.log.me)
                self.done["revoke"] += 1

    async def claim(self, node):
        """Call another machine's key one's successor, where that machine is a member already."""
        other = self.random.choice(self.nodes)
        spaces = sorted(set(node.log.shared_with(node.log.me)) & set(node.log.shared_with(other.log.me)))
        if spaces and other.name != node.name:
            space = self.random.choice(spaces)
            await node.log.append([statement_draft(Admission(other.log.me, successor=True), space)])
            self.done["claim"] += 1

    async def leave(self, node):
        self.disconnect(node)
        await leave(node.log)
        self.ledger.left(node)
        self.done["leave"] += 1

    # What happens to machines.

    async def crash(self, node):
        self.disconnect(node)
        await node.restart()

    async def fail(self, node):
        node.disk.calls_left = self.random.randrange(8)

    async def back_up(self, node):
        node.backup = await node.copy()

    async def restore(self, node):
        if node.backup:
            self.disconnect(node)
            restored = await node.backup.copy()
            self.nodes[self.nodes.index(node)] = restored
            restored.backup = node.backup
            self.done["restore"] += 1

    async def clone(self, node):
        if len(self.nodes) < min(self.size + 2, MAX_NODES):
            self.nodes.append(await node.copy())
            self.done["clone"] += 1

    async def skew(self, node):
        node.time += self.random.choice([-1, 1]) * self.random.choice([1000, 10**9, 10**12])

    # What happens between them.

    def linked(self, node, other):
        return any({node, other} == set(link.nodes) for link in self.links)

    async def link(self, node, other=None):
        other = other or self.random.choice(self.nodes)
        if node.log.me != other.log.me and not self.linked(node, other):
            link = await Link.open(node, other, self.ledger)
            if link:
                self.links.append(link)

    def disconnect(self, *nodes):
        for link in [link for link in self.links if set(link.nodes) & set(nodes)]:
            link.close()
            self.links.remove(link)

    async def partition(self, _):
        self.disconnect(*self.random.sample(self.nodes, len(self.nodes) // 2))

    async def deliver(self, _):
        if not self.links:
            return
        for _ in range(self.random.randrange(12)):
            await self.random.choice(self.links).step(self.random.randrange(2))

    async def drain(self, _):
        if self.links:
            await self.random.choice(self.links).drain()

    async def replay(self, node):
        """Hand entries over as an old bundle might: late, twice, out of order and with gaps."""
        other = self.random.choice(self.nodes)
        spaces = set(node.log.shared_with(other.log.me)) & set(other.log.shared_with(node.log.me))
        entries = [entry.signed for entry in all_entries(node.log) if entry.header.space in spaces]
        await other.log.accept(self.random.choices(entries, k=len(entries)) if entries else [], spaces=spaces)

    # The end.

    async def settle(self):
        """Stop the failures, sync until nothing changes any more, and check the invariants."""
        for node in self.nodes:
            node.disk.calls_left = None
        for _ in range(40):
            moved = False
            while any([await link.drain() for link in self.links]):
                moved = True
            for node in self.nodes:
                moved |= await self.apply_scrubs(node)
            if not moved and not await self.link_diverged():
                break
        else:
            raise AssertionError("The machines never came to rest.")
        await invariants.check(self)

    async def link_diverged(self):
        """Link machines that differ and have no link, and say whether any link has work left.

        An existing link is never reopened, so that one that is stuck shows as a failure.
        """
        for link in [link for link in self.links if not all(side.log.shared_with(side.remote) for side in link.sides)]:
            link.close()  # as the transport does, once the key that a link was made with is revoked
            self.links.remove(link)
        before = len(self.links)
        busy = set()
        for node, other in combinations(self.nodes, 2):
            spaces = invariants.common_spaces(node, other)
            if {node, other} <= busy or self.linked(node, other):
                continue
            if not spaces or node.log.fingerprint(spaces) != other.log.fingerprint(spaces):
                await self.link(node, other)
                if self.linked(node, other):
                    busy |= {node, other}
        return len(self.links) > before or any(any(link.stale) for link in self.links)


async def simulate(seed):
    world = World(seed)
    with patch("os.urandom", random.Random(seed).randbytes):
        await world.run()
    return world.done


async def main(first, count):
    done = Counter()
    failed = []
    with suppress(asyncio.CancelledError):
        for seed in range(first, first + count):
            try:
                done += await simulate(seed)
            except Exception as error:
                failed.append(seed)
                print(f"seed {seed}: {error!r:.200}", flush=True)
            done["seeds"] += 1
            if done["seeds"] % 500 == 0:
                print(f"{done['seeds']} seeds, {len(failed)} failed", flush=True)
    print(f"{dict(done)}; {len(failed)} failed; {time.process_time():.0f} CPU s")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(int(sys.argv[1]), int(sys.argv[2]))))
