"""Machines in this process, with real logs, indexes and command lines. Nothing runs in the background but the index."""

import json
import shlex
from dataclasses import dataclass

import pytest

from cli.parsing import parse
from cli.rendering import as_text
from peer.memory.indexing.service import Indexing
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.operation import as_json


@dataclass
class Piped(Call):
    """A call whose standard input is given beforehand."""

    input: str = ""

    async def read_input(self, limit=0):
        return self.input


class Local:
    """One machine in this process. Call it with a command line to run that command."""

    def __init__(self, home, machine):
        self.home, self.machine, self.log, self.data = home, machine, machine.log, machine.folder
        self.printed = ""  # by the last command, without --json

    @classmethod
    async def open(cls, home):
        (home / ".peer").mkdir(parents=True, exist_ok=True)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PEER_NAME", home.name)
            machine = await Machine.open(home / ".peer")
        machine.spawn(machine.service(Indexing).run())
        return cls(home, machine)

    async def __call__(self, line, *words, input=""):
        """Run a command and return its JSON."""
        operation, arguments, *_ = parse([*shlex.split(line), *map(str, words)])
        await self.machine.service(Indexing).caught_up()
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOME", str(self.home))
            result = await operation(Piped(self.machine, cwd=str(self.home), input=input), arguments)
        self.printed = as_text(result)
        return json.loads(as_json(result))

    async def story(self, id):
        """Return a session's events, each as its kind and its path or text."""
        events = (await self("show", id))["events"]
        return [(event["kind"], event.get("path") or event["text"]) for event in events]

    async def found(self, word):
        """Return the ids of the sessions and notes that a search for a word finds."""
        return [hit["session"] or hit["id"] for hit in (await self("search", f'"{word}"'))["hits"]]

    def configure(self, settings):
        (self.data / "settings.toml").write_text(settings)


@pytest.fixture
async def local(tmp_path, monkeypatch):
    """Yield a function that opens a machine by name."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PEER_MODEL", "none")
    opened = []

    async def open_one(name="laptop"):
        opened.append(await Local.open(tmp_path / name))
        return opened[-1]

    yield open_one
    for local_machine in opened:
        await local_machine.machine.close()
