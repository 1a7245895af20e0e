"""The invariants that the simulation checks. Each write holds a unique word such as `<7>`, by which it is traced."""

import re
from itertools import combinations

from crdt.entry import LOCAL, PERSONAL, digest, parse
from crdt.erasure import SCRUB, TOMBSTONE
from crdt.frames import Bodies, Chain, Heads, Push
from crdt.items import NOTE, read_item
from crdt.membership import written_after_revocation
from crdt.replica import Replica
from crdt.scrubs import content_of, scrubbing
from crdt.secrets import found_in
from crdt.sessions import CHUNK
from crdt.store import Store
from tests.crdt.nodes import Node, all_entries

WORD = re.compile(rb"<\d+>")


class Ledger:
    """A record of what the simulation did, kept apart from the logs so that they can be checked against it."""

    def __init__(self):
        self.written = {}  # the entry in which each word was first written
        self.spaces = {}  # the space of each written payload, by its hash
        self.tombstones = set()  # (space, subject, generation)
        self.forgettings = []  # (tombstone, the words that its writer saw in that space)
        self.revocations = []  # (entry, device)
        self.meshes = {}  # the machines that were ever paired, directly or not, by name
        self.guests = {PERSONAL: set()}  # by space, the names of its founder and of those whom an admin admitted
        self.sponsors = set()  # (space, guest, member): a plain member's admission, which counts once it is an admin
        self.leavers = set()  # the names of the machines that left their other devices

    def wrote(self, node, entry, word):
        self.written[word] = entry
        self.spaces[entry.header.payload_hash] = entry.header.space
        node.acknowledged.add(word)

    def forgot(self, node, tombstones, words):
        self.note_tombstones(tombstones)
        for entry in tombstones:
            in_space = {word for word in words if self.written[word].header.space == entry.header.space}
            self.forgettings.append((entry, in_space))
        node.forgotten |= words

    def note_tombstones(self, entries):
        for entry in entries:
            header = entry.header
            if header.kind == TOMBSTONE:
                self.tombstones.add((header.space, header.subject, header.generation))

    def may_be_gone(self, word):
        """Say whether any tombstone covers the entry in which a word was written."""
        header = self.written[word].header
        return any(
            (space, subject) == (header.space, header.subject) and header.generation <= generation
            for space, subject, generation in self.tombstones
        )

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
        """Check that the receiver may see everything in a frame."""
        spaces = set()
        if isinstance(frame, Bodies):
            spaces = {self.spaces.get(digest(payload)) for payload in frame.payloads if payload}
        elif isinstance(frame, Chain | Push | Heads):
            entries = frame.roster if isinstance(frame, Heads) else frame.entries
            spaces = {parse(signed).header.space for signed in entries}
        assert LOCAL not in spaces, "A local entry was sent."
        for space in spaces - {None}:
            assert receiver in log.rosters[space].members, "An entry was sent to a non-member."
        for entry, device in self.revocations:
            if device == receiver and entry.header.space in spaces and honours(log, entry):
                raise AssertionError("An entry was sent to a revoked device.")


def honours(log, entry):
    """Say whether a log holds an entry, and counts its author as an admin."""
    return log.store.entry_row(entry.hash) and entry.header.author in log.rosters[entry.header.space].ever_admins


def is_linked(log, entry):
    row = log.store.entry_row(entry.hash)
    return row is not None and row.linked


def subjects_in(log):
    records = [record for kind in (CHUNK, NOTE, SCRUB) for record in log.store.records_of_kind(kind)]
    return sorted({record.entry.header.subject for record in records})


def words_in(log, subject=None):
    records = log.store.records_of(subject) if subject else log.store.records_after(0, 1 << 30)
    texts = (content_of(entry) for _, entry in records if entry.header.kind in (CHUNK, NOTE, SCRUB))
    return {word.decode() for text in texts for word in WORD.findall(text) if len(word) > 2}


def common_spaces(node, other):
    """Return the spaces in which each of the two machines counts both as members."""
    logs = node.log, other.log
    opinions = [set(log.shared_with(member.me)) for log in logs for member in logs]
    return set.intersection(*opinions)


def view_of(log, space):
    """Return all that a person could see of a space."""
    held = [entry for _, entry in log.store.records_after(0, 1 << 30) if entry.header.space == space]
    notes = {}
    for entry in held:
        if entry.header.kind == NOTE:
            notes.setdefault((entry.header.subject, entry.header.generation), []).append(entry)
    hashes = {entry.hash for entry in held}
    return (
        log.rosters[space],
        hashes,
        written_after_revocation(log) & hashes,
        {key: read_item(updates) for key, updates in notes.items()},
    )


async def check(world):
    for node in world.nodes:
        check_alone(node, world.ledger)
    views = {}
    for node in world.nodes:
        for space in node.log.shared_with(node.log.me):
            views[node, space] = view_of(node.log, space)
    for node, other in combinations(world.nodes, 2):
        if node.log.me == other.log.me:  # clones cannot link with each other
            continue
        for space in common_spaces(node, other):
            assert node.log.fingerprint([space]) == other.log.fingerprint([space]), "Two members did not converge."
            assert views[node, space] == views[other, space], "Equal entries gave different views."
    await check_order_does_not_matter(world.random.choice(world.nodes), world.random)


def check_alone(node, ledger):
    """Check the invariants that concern a single machine."""
    log = node.log
    words = words_in(log)
    reopened = Replica(Store(log.store.db))
    assert reopened.me == log.me, "The key in memory is not the one on disk."
    assert reopened.rosters == log.rosters, "The rosters in memory are not those on disk."
    assert reopened.heads == log.heads, "The heads in memory are not those on disk."
    lost = {word for word in node.acknowledged - words if not ledger.may_be_gone(word)}
    # Leaving undoes the erasures that were ordered after a revocation. Such a body may return, or be gone everywhere.
    if node.name not in ledger.leavers:
        assert not lost, f"Acknowledged writes were lost: {lost}"
        assert not node.forgotten & words, "What was forgotten here returned."
    for tombstone, forgotten in ledger.forgettings:
        if forgotten & words:
            assert not honours(log, tombstone), "What was forgotten returned."
    for entry in all_entries(log):
        space = entry.header.space
        if space not in (PERSONAL, LOCAL):
            sponsored = any((space, node.name, admin) in ledger.sponsors for admin in log.rosters[space].ever_admins)
            assert sponsored or node.name in ledger.guests[space], "It holds a space that it was never let into."
        elif entry.header.kind == "card":
            assert entry.read(dict)["name"] in ledger.mesh_of(node.name), "A stranger's personal entry arrived."
    for roster in log.rosters.values():
        for key, earlier in roster.predecessors.items():
            names = {roster.cards[device].name for device in (key, earlier) if device in roster.cards}
            assert len(names) == 1, "Two machines passed as one."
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
    waiting = [entry for entry in all_entries(node.log) if entry.header.space != LOCAL]
    for _ in range(len(waiting)):
        random.shuffle(waiting)
        before = len(waiting)
        size = random.randint(before // 3 + 1, before + 1)
        for start in range(0, len(waiting), size):
            await twin.log._commit(waiting[start : start + size])  # `accept` would take a new key
        waiting = [entry for entry in waiting if not is_linked(twin.log, entry)]
        if len(waiting) == before:
            break
    await twin.log._commit(waiting)
    for space in node.log.rosters.keys() - {LOCAL}:
        assert view_of(twin.log, space) == view_of(node.log, space), "The order of arrival changed the view."
