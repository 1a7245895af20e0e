"""Two machines' sessions in one real log and index, asked in this process as they are from a sandbox."""

import itertools

import pytest

from cli.rendering import as_text
from crdt.body import pack
from crdt.clock import wall_ms
from crdt.entry import Draft
from crdt.erasure import Tombstone
from crdt.forgetting import tombstones
from crdt.log import Log
from crdt.sessions import CHUNK, Chunk, Event, Place, event_id, session_subject
from index.core.scope import UNRESTRICTED
from index.projections import layout
from index.projections.follower import Follower
from index.reader.index import Index
from index.reader.view import IndexView
from peer import home
from peer.runtime.call import Call, Interface
from peer.runtime.machine import Machine
from peer.runtime.operation import operations
from tests.support.logs import memory_log, pair, sync

HOUR = 3_600_000


def events_of(steps, seed, start):
    """Steps are as in `tests.support.transcripts`, with ("tool", text, output) and ("refused", path, old, new)."""
    numbers = itertools.count()

    def event(kind, text="", **fields):
        number = next(numbers)
        return Event(event_id(f"{seed} {number}"), kind, start + number * 1000, text, **fields)

    for step in steps:
        match step:
            case "user" | "assistant" as speaker, text:
                yield event("prompt" if speaker == "user" else "reply", text)
            case "run", script, output, status:
                call = event("command", script)
                yield call
                yield event("output", output, answers=call.id, exit=status, failed=bool(status))
            case "edit" | "refused" as kind, path, old, new:
                call = event("edit", new, path=path, old=old)
                yield call
                if kind == "refused":
                    yield event("output", "String to replace not found", answers=call.id, failed=True)
            case "read", path:
                yield event("read", path=path)
            case "tool", text, output:
                call = event("tool", text)
                yield call
                yield event("output", output, answers=call.id)
            case _:
                raise ValueError(step)


class TwoMachines:
    def __init__(self, folder, laptop, desktop):
        self.folder = folder
        self.laptop = laptop
        self.desktop = desktop
        self.follower = Follower(layout.new_folder(folder / "index"), laptop.store)
        layout.switch(self.follower.folder)
        self.hours = itertools.count(-500)

    def drafts(self, name, steps, *, size=10_000, root="/work/shop", copy_of=None, parent=None, start=None, revision=0):
        events = list(events_of(steps, copy_of or name, start or wall_ms() + next(self.hours) * HOUR))
        place = Place(root=root, remote=f"example.com/team/{root.rpartition('/')[2]}")
        chunks = (
            Chunk("claude", name, name, revision, at, events[at : at + size], place, parent)
            for at in range(0, len(events), size)
        )
        return [Draft(CHUNK, session_subject("claude", name), pack(chunk)) for chunk in chunks]

    async def add(self, name, steps, *, on="laptop", **options):
        await getattr(self, on).append(self.drafts(name, steps, **options))
        if on == "desktop":
            await sync(self.laptop, self.desktop)
        self.follower.catch_up()

    async def erase(self, name):
        """Erase a session from the log, and leave the index behind as it is for a moment in real use."""
        await self.laptop.append(tombstones(self.laptop, session_subject("claude", name), Tombstone(CHUNK, wall_ms())))

    def configure(self, settings):
        (self.folder / home.SETTINGS).write_text(settings)

    @property
    def view(self):
        return IndexView(Index.open(self.folder / "index", self.folder / home.LOG), UNRESTRICTED)

    async def ask(self, name, cwd="", interface=Interface.CLI, **arguments):
        machine = Machine.open_read_only(self.folder)
        try:
            return await operations()[name](Call(machine, interface, str(cwd or self.folder)), arguments)
        finally:
            await machine.close()

    async def text(self, name, **arguments):
        return as_text(await self.ask(name, **arguments))


@pytest.fixture
async def memory(tmp_path, monkeypatch):
    monkeypatch.setenv("PEER_MODEL", "none")
    folder = tmp_path / "data"
    folder.mkdir()
    laptop = await Log.open(folder / home.LOG, "laptop")
    desktop = await memory_log("desktop")
    await pair(laptop, desktop)
    memory = TwoMachines(folder, laptop, desktop)
    yield memory
    memory.follower.close()
    await laptop.close()
