from collections import Counter

import pytest

from tests.crdt.simulation import simulate

TROUBLES = {"clone", "restore", "forget", "scrub", "revoke", "leave", "claim", "failed writes"}


async def test_seeded_worlds_keep_every_invariant():
    """Seed 7 has twenty machines."""
    done = Counter()
    for seed in range(100):
        done += await simulate(seed)
        if seed >= 15 and done.keys() >= TROUBLES:
            break
    assert done.keys() >= TROUBLES


@pytest.mark.parametrize("seed", [3451, 3618, 5553])
async def test_rare_worlds(seed):
    """These seeds reach rare cases: a link outlives a clone's revoked key, or a member admits before it is an admin."""
    assert (await simulate(seed))["clone"]
