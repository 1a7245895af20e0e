"""The session that every format holds, and the table of formats."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime

CWD = "/home/dev/shop"
PATH = f"{CWD}/cart.py"
SESSION = "7c1d2e3f-0a1b-4c2d-8e3f-5a6b7c8d9e0f"
START = 1_780_000_000_000


@dataclass(frozen=True)
class Turn:
    """One turn of the session. Its command exits with 1, and it uses 100 input and 20 output tokens."""

    number: int
    prompt: str
    command: str
    output: str
    old: str
    new: str
    reply: str
    tag: str = ""  # sessions that share ids are taken for copies of each other

    @property
    def ms(self):
        return START + self.number * 60_000

    @property
    def iso(self):
        return datetime.fromtimestamp(self.ms / 1000, UTC).isoformat().replace("+00:00", "Z")

    def id(self, name):
        return f"{name}{self.tag}_{self.number:020}"

    def edit(self, path="file_path", old="old_string", new="new_string"):
        return {path: PATH, old: self.old, new: self.new}

    def function(self, name, arguments):
        """A call in the form of OpenAI's chat API."""
        return {"id": self.id(name), "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}

    def use(self, name, arguments):
        """A call in the form of Anthropic's API."""
        return {"type": "tool_use", "id": self.id(name), "name": name, "input": arguments}


def story(count=2, tag=""):
    return [
        Turn(
            number,
            f"Fix the café total {number}{tag}",
            f"pytest -k total{number}",
            f"FAILED total{number}",
            f"a = {number}",
            f"b = {number}",
            f"Fixed {number}.",
            tag,
        )
        for number in range(count)
    ]


def text(content):
    return [{"type": "text", "text": content}]


@dataclass(frozen=True)
class Format:
    name: str
    files: Callable  # given turns, returns the files for `lay_out`; the first file holds the session
    lacks: tuple[str, ...]  # what the format does not record, out of exit, output, usage, place and time

    @property
    def agent(self):
        return self.name.partition(" ")[0]


FORMATS = []


def register_format(*names, lacks=()):
    """Register a function that writes turns in the formats with these names."""

    def register(files):
        FORMATS.extend(Format(name, files, lacks) for name in names)
        return files

    return register
