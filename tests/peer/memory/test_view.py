import pytest

from crdt.errors import PeerError


async def test_a_write_that_the_policy_hides_says_so_and_is_kept(local):
    laptop = await local()
    laptop.configure('[trust]\nsearch = ["desktop"]\n')
    with pytest.raises(PeerError, match="trust policy hides it"):
        await laptop("intentions add deploy --when monday")

    laptop.configure("")
    assert [intention["action"] for intention in (await laptop("intentions"))["intentions"]] == ["deploy"]
