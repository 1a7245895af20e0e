"""Machines in this process, with real logs, indexes and command lines. Nothing runs in the background but the index."""

import json
import shlex
from dataclasses import dataclass

import pytest

from cli.output import as_json, as_text
from cli.parsing import parse
from peer.api.call import Call
from peer.indexing.service import Indexing
from peer.machine import Machine


@dataclass
class Piped(Call):
    input: str = ""

    async def read_input(self, limit=0):
        return self.input


class Local:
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
        return [(one["kind"], one.get("path") or one["text"]) for one in (await self("show", id))["events"]]

    async def found(self, word):
        return [hit["session"] or hit["id"] for hit in (await self("search", f'"{word}"'))["hits"]]

    def configure(self, settings):
        (self.data / "settings.toml").write_text(settings)


@pytest.fixture
async def local(tmp_path, monkeypatch):
    """Give what opens a machine by name."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PEER_MODEL", "none")
    opened = []

    async def open_one(name="laptop"):
        opened.append(await Local.open(tmp_path / name))
        return opened[-1]

    yield open_one
    for one in opened:
        await one.machine.close()
