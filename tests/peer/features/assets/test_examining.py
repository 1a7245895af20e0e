import pytest

from crdt.errors import PeerError


async def test_a_binary_file_is_refused_for_a_secret_in_its_text_and_not_for_one_spelled_by_chance(local):
    laptop = await local()
    (laptop.home / "photo.jpg").write_bytes(b"\0\xd8\x91 k7$Rq2!xZp9 \xe3\0")
    (laptop.home / "app.db").write_bytes(b"\0\xd8db.password=k7$Rq2!xZp9\n\xe3\0")

    assert await laptop("asset add photo.jpg")
    with pytest.raises(PeerError, match="holds a secret"):
        await laptop("asset add app.db")
