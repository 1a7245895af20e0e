"""What the simulation holds the code to. The ledger keeps its own account of what was done, apart from any log."""

import re
from itertools import combinations

from crdt.entry import LOCAL, PERSONAL, digest, parse
from crdt.erasure import SCRUB, TOMBSTONE
from crdt.frames import Bodies, Chain, Heads, Push
from crdt.items import NOTE, read_item
from crdt.membership import marked
from crdt.replica import Replica
from crdt.scrubs import content_of, scrubbing
from crdt.secrets import found_in
from crdt.sessions import CHUNK
from crdt.store import Store
from tests.crdt.simulated import Node, whole_entries

WORD = re.compile(rb"<\d+>")


class Ledger:
    def __init__(self):
        self.written = {}  # the entry in which each word first stood
        self.spaces = {}  # of each written payload
        self.doomed = set()  # (space, subject, last generation) of each tombstone
        self.forgettings = []  # (tombstone, the words that its writer saw in that space)
        self.revocations = []  # (entry, device)
        self.meshes = {}  # the machines that were ever paired, directly or not, by name
        self.guests = {PERSONAL: set()}
        self.sponsors = set()  # (space, guest, member): a plain member's admission, which counts once it is an admin
        self.leavers = set()

    def wrote(self, node, entry, word):
        self.written[word] = entry
        self.spaces[entry.header.payload_hash] = entry.header.space
        node.acknowledged.add(word)

    def forgot(self, node, tombstones, words):
        self.scrubbed(tombstones)
        for entry in tombstones:
            self.forgettings.append((entry, {w for w in words if self.written[w].header.space == entry.header.space}))
        node.forgotten |= words

    def scrubbed(self, entries):
        self.doomed |= {(h.space, h.subject, h.generation) for h in (e.header for e in entries) if h.kind == TOMBSTONE}

    def may_be_gone(self, word):
        header = self.written[word].header
        return any((header.space, header.subject) == doom[:2] and header.generation <= doom[2] for doom in self.doomed)

    def mesh_of(self, name):
        return self.meshes.setdefault(name, {name})

    def paired(self, node, other):
        mesh = self.mesh_of(node.name) | self.mesh_of(other.name)
        self.meshes |= dict.fromkeys(mesh, mesh)

    def invited(self, node, space):
        self.guests.setdefault(space, set()).add(node.name)

    def revoked(self, entries, device):
        self.revocations += [(entry, device) for entry in entries if entry.read(dict)["device"] == device]

    def left(self, node):
        self.leavers.add(node.name)

    def check_sent(self, log, receiver, frame):
        spaces = set()
        if isinstance(frame, Bodies):
            spaces = {self.spaces.get(digest(payload)) for payload in frame.payloads if payload}
        elif isinstance(frame, Chain | Push | Heads):
            spaces = {parse(e).header.space for e in (frame.roster if isinstance(frame, Heads) else frame.entries)}
        assert LOCAL not in spaces, "A local entry was sent."
        for space in spaces - {None}:
            assert receiver in log.rosters[space].members, "An entry was sent to a non-member."
        for entry, device in self.revocations:
            if device == receiver and entry.header.space in spaces and heeds(log, entry):
                raise AssertionError("An entry was sent to a revoked device.")


def heeds(log, entry):
    """Say whether a log holds an entry by one of its admins."""
    return log.store.holding(entry.hash) and entry.header.author in log.rosters[entry.header.space].ever_admins


def subjects_in(log):
    return sorted({r.entry.header.subject for kind in (CHUNK, NOTE, SCRUB) for r in log.store.records_of_kind(kind)})


def words_in(log, subject=None):
    records = log.store.records_of(subject) if subject else log.store.records_after(0, 1 << 30)
    texts = (content_of(entry) for _, entry in records if entry.header.kind in (CHUNK, NOTE, SCRUB))
    return {word.decode() for text in texts for word in WORD.findall(text) if len(word) > 2}


def common_spaces(node, other):
    sides = ((one.log, two.log.me) for one in (node, other) for two in (node, other))
    return set.intersection(*(set(log.shared_with(device)) for log, device in sides))


def view_of(log, space):
    """All that a person could see of a space."""
    held = [entry for _, entry in log.store.records_after(0, 1 << 30) if entry.header.space == space]
    notes = {}
    for entry in held:
        if entry.header.kind == NOTE:
            notes.setdefault((entry.header.subject, entry.header.generation), []).append(entry)
    hashes = {entry.hash for entry in held}
    return log.rosters[space], hashes, marked(log) & hashes, {key: read_item(each) for key, each in notes.items()}


async def check(world):
    ledger = world.ledger
    for node in world.nodes:
        check_alone(node, ledger)
    views = {(node, s): view_of(node.log, s) for node in world.nodes for s in node.log.shared_with(node.log.me)}
    for node, other in combinations(world.nodes, 2):
        for space in common_spaces(node, other) if node.log.me != other.log.me else ():
            assert node.log.fingerprint([space]) == other.log.fingerprint([space]), "Two members did not converge."
            assert views[node, space] == views[other, space], "Equal entries gave different views."
    await check_order_does_not_matter(world.random.choice(world.nodes), world.random)


def check_alone(node, ledger):
    log, words = node.log, words_in(node.log)
    reopened = Replica(Store(log.store.db))
    assert (reopened.me, reopened.rosters, reopened.heads) == (log.me, log.rosters, log.heads), "Memory is not disk."
    lost = {word for word in node.acknowledged - words if not ledger.may_be_gone(word)}
    # What a suspect's scrub took is owed again after leaving, and nobody may have it any more.
    assert not lost or node.name in ledger.leavers, f"Acknowledged writes were lost: {lost}"
    assert not node.forgotten & words or node.name in ledger.leavers, "What was forgotten here returned."
    for tombstone, forgotten in ledger.forgettings:
        assert not (forgotten & words and heeds(log, tombstone)), "What was forgotten returned."
    for entry in whole_entries(log):
        space = entry.header.space
        if space not in (PERSONAL, LOCAL):
            sponsored = any((space, node.name, admin) in ledger.sponsors for admin in log.rosters[space].ever_admins)
            assert sponsored or node.name in ledger.guests[space], "It holds a space that it was never let into."
        elif entry.header.kind == "card":
            assert entry.read(dict)["name"] in ledger.mesh_of(node.name), "A stranger's personal entry arrived."
    for subject in subjects_in(log):
        if not scrubbing(log, subject, log.fingerprints, 0).barred:
            texts = (content_of(entry) for _, entry in log.store.records_of(subject))
            assert not any(found_in(text, log.fingerprints) for text in texts), "A forgotten secret stayed."


async def check_order_does_not_matter(node, random):
    """Give an empty log with the same key all of a machine's entries, shuffled and in random batches."""
    twin = await Node.new(node.name, random)
    twin.disk.db.executescript("DELETE FROM entries; DELETE FROM payloads; DELETE FROM heads; DELETE FROM local")
    twin.log.key = node.log.key
    twin.log.load_rosters()
    twin.log.heads.clear()
    waiting = [entry for entry in whole_entries(node.log) if entry.header.space != LOCAL]
    for _ in range(len(waiting)):
        random.shuffle(waiting)
        before, size = len(waiting), random.randint(len(waiting) // 3 + 1, len(waiting) + 1)
        for start in range(0, len(waiting), size):
            await twin.log._commit(waiting[start : start + size])  # `accept` would take a new key
        waiting = [entry for entry in waiting if not (held := twin.log.store.holding(entry.hash)) or not held.linked]
        if len(waiting) == before:
            break
    await twin.log._commit(waiting)
    for space in node.log.rosters.keys() - {LOCAL}:
        assert view_of(twin.log, space) == view_of(node.log, space), "The order of arrival changed the view."
