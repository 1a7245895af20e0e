"""The fuzzer's targets, on its findings and on seeded changes to its seeds."""

import random
from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS, seeds


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_raises_nothing_but_malformed(name):
    chance, sound = random.Random(name), seeds(name)
    for data in [*sound, *(path.read_bytes() for path in Path(__file__).parent.glob(f"findings/{name}-*"))]:
        TARGETS[name](data)
    for data in chance.choices(sound, k=100):
        at = chance.randrange(len(data))
        TARGETS[name](data[:at] + chance.randbytes(chance.randrange(3)) + data[at + chance.randrange(3) :])
