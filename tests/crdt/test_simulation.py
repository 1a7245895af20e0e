from collections import Counter

from tests.crdt.simulation import simulate


async def test_seeded_worlds_keep_every_promise():
    """Seed 7 has twenty machines."""
    done = Counter()
    for seed in range(16):
        done += await simulate(seed)
    assert {"clone", "restore", "forget", "scrub", "revoke", "leave", "failed writes"} <= done.keys()
