"""Every data folder that an earlier version wrote opens whole."""

import subprocess

import pytest

from tests.compatibility.make import FOLDERS, PICTURE
from tests.support.memory import session


@pytest.mark.parametrize("archive", sorted(FOLDERS.iterdir()), ids=lambda path: path.name)
async def test_it_opens_whole(local, tmp_path, archive):
    (tmp_path / "restored").mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", tmp_path / "restored"], check=True)
    laptop = await local("restored")

    for step in "index", "rebuild":
        assert (await laptop(step))["skipped"] == 0
        sessions = (await laptop("sessions"))["sessions"]
        assert {one["session"]: (one["agent"], one["project"], one["machine"]) for one in sessions} == {
            "slow": ("claude", "shop", "laptop"),
            "vpn": ("codex", "shop", "desktop"),
            "post": ("claude", "blog", "laptop"),
        }
        assert await laptop.found("结账") == ["vpn"]

    told = [text for _, text in await laptop.story("slow")]
    assert told == ["Why is checkout slow?", "pytest -q", "1 failed", "One query for each item."]
    notes = {one["text"]: (one["tags"], one["state"]) for one in (await laptop("notes"))["notes"]}
    assert notes == {"Staging needs the office VPN": (["ops"], None), "Load the cart at once": ([], "rejected")}
    assert [one["title"] for one in (await laptop("tasks --project shop"))["tasks"]] == ["Profile the cart"]
    assert [one["text"] for one in (await laptop("inbox --project shop"))["messages"]] == ["The cart is frozen"]
    board = (await laptop("checkpoint --project shop"))["checkpoints"]
    saved = {one["name"]: (one["links"], [held["session"] for held in one["sessions"]]) for one in board}
    assert saved == {"design": (["build"], ["slow"]), "build": (["design"], [])}
    (asset,) = (await laptop("asset list --project shop"))["assets"]
    await laptop("asset get", asset["id"])
    assert (laptop.home / "cart.png").read_bytes() == PICTURE
    assert sorted(card.name for card in laptop.log.personal.cards.values()) == ["desktop", "laptop"]
    verified = await laptop("verify")
    assert verified["bodies"] and not any(verified[name] for name in ("damaged", "owed", "unreadable", "index"))

    assert not await laptop.log.append([session("regretted", ["unspeakable"])])
    await laptop("remember 'Still shared' --project blog")
    (latest,) = laptop.log.store.latest(1)
    assert laptop.log.rosters[latest.entry.header.space].name == "team"
