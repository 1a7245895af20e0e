from collections import Counter

import pytest

from tests.crdt.simulation import simulate

TROUBLES = {"clone", "restore", "forget", "scrub", "revoke", "leave", "failed writes"}


async def test_seeded_worlds_keep_every_promise():
    """Seed 7 has twenty machines."""
    done = Counter()
    for seed in range(100):
        done += await simulate(seed)
        if seed >= 15 and done.keys() >= TROUBLES:
            break
    assert done.keys() >= TROUBLES


@pytest.mark.parametrize("seed", [3451, 3618, 5553])
async def test_rare_worlds(seed):
    """A link outlives the revoked key of a clone; a member is made an admin after admitting another."""
    assert (await simulate(seed))["clone"]
