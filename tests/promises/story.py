"""One seed's machines and model, kept in step, and the checks that compare them."""

import random
from dataclasses import dataclass, field
from itertools import count

from crdt.errors import PeerError
from tests.promises.model import OWNERS, Folder, Model, Subject, Text
from tests.promises.world import CLIENT
from tests.support.conversations import Conversation

LINKS = ("laptop", "desktop"), ("laptop", "mate"), ("laptop", "work"), ("desktop", "mate")
MAX_ROUNDS = 6


@dataclass(eq=False)
class Session:
    """A transcript on one machine."""

    subject: Subject
    machine: str
    talk: Conversation
    cwd: Folder
    texts: list[Text] = field(default_factory=list)
    turn: list[Text] = field(default_factory=list)  # the latest turn's texts, if it may go on
    turn_folders: set[Folder] = field(default_factory=set)
    own_folders: set[Folder] = field(default_factory=set)  # of all its turns, without its subagents'
    is_copied: bool = False
    is_quoted: bool = False


class Story:
    def __init__(self, seed, world):
        self.random = random.Random(seed)
        self.world = world
        self.model = Model(self.random.random() < 0.4, {CLIENT} if self.random.random() < 0.4 else set())
        self.acts = [f"team: {sorted(self.model.members['team'])}; client is excluded: {bool(self.model.excluded)}"]
        self.folders = []
        self.sessions = []
        self.notes = []  # the present wording of each
        self.uncaptured = {machine: [] for machine in OWNERS}  # what the model does once the machine captures
        self.numbers = count(1)

    def tell(self, machine, act):
        self.acts.append(f"{machine}: {act}")

    def marker(self):
        return f"zq{next(self.numbers)}qz"

    async def run(self, machine, line, *words):
        self.tell(machine, " ".join(["peer", line, *map(str, words)]))
        return await self.world.run(machine, line, *words)

    async def capture(self, machine):
        if self.uncaptured[machine]:
            self.tell(machine, "captures")
            await self.world.capture(machine)
            self.note_capture(machine)

    def note_capture(self, machine):
        """Tell the model that a machine has read its transcripts."""
        for step in self.uncaptured[machine]:
            step()
        self.uncaptured[machine].clear()

    async def sync(self, one, other):
        await self.world.sync(one, other)
        self.model.sync(one, other)
        self.check_leaks(one, other)

    async def settle(self):
        """Capture and sync until nothing more happens, and check every log."""
        for machine in OWNERS:
            await self.capture(machine)
        self.tell("all", "sync")
        for _ in range(MAX_ROUNDS):
            before = self._arrivals()
            for link in LINKS:
                await self.sync(*link)
            if self._arrivals() == before:
                break
        else:
            raise AssertionError("The machines never stop writing.")
        for link in LINKS * 2:  # the model must not depend on how soon the machines fell quiet
            self.model.sync(*link)
        self.model.settle()
        self.check_leaks(*OWNERS)
        for machine in OWNERS:
            self._check_losses(machine, self._owed(machine), self.world.stored(machine), "is not in the log")

    def _arrivals(self):
        return [local.log.store.last_arrival() for local in self.world.machines.values()]

    def check_leaks(self, *machines):
        for machine in machines:
            allowed = {text.marker for text in self.model.texts if text.may_be_on(machine)}
            leaked = self.world.stored(machine) - allowed
            assert not leaked, f"Leak: {machine} holds {sorted(leaked)}"

    async def check_shown(self):
        """Check that each machine shows what it must hold."""
        for machine in OWNERS:
            owed = self._owed(machine)
            if notes := [text for text in owed if text.kind == "note"]:
                self._check_losses(machine, notes, await self.world.shown(machine, "notes"), "is not among the notes")
            said = [text for text in owed if text.kind in ("turn", "summary")]
            for session in dict.fromkeys(text.subject.id for text in said):
                try:
                    shown = await self.world.shown(machine, "show --limit 1000", session)
                except PeerError:
                    shown = set()
                self._check_losses(
                    machine, [text for text in said if text.subject.id == session], shown, "is not shown"
                )

    def _owed(self, machine):
        return [text for text in self.model.texts if text.must_be_on(machine)]

    def _check_losses(self, machine, owed, present, complaint):
        lost = {text.marker for text in owed} - present
        assert not lost, f"Loss: on {machine}, {sorted(lost)} {complaint}"
