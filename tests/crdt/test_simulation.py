from collections import Counter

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
