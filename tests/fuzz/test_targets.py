"""Runs each fuzz target on its seeds, on the fuzzer's past findings, and on repeatable mutations of the seeds."""

import random
from pathlib import Path

import pytest

from tests.fuzz.targets import SEEDS, TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_raises_nothing_but_malformed(name):
    target = TARGETS[name]
    seeds = SEEDS[name]()
    findings = [path.read_bytes() for path in Path(__file__).parent.glob(f"findings/{name}-*")]
    for data in seeds + findings:
        target(data)
    chance = random.Random(name)
    for data in chance.choices(seeds, k=100):
        position = chance.randrange(len(data))
        inserted = chance.randbytes(chance.randrange(3))
        removed = chance.randrange(3)
        target(data[:position] + inserted + data[position + removed :])
