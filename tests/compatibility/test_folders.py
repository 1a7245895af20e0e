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
        assert {row["session"]: (row["agent"], row["project"], row["machine"]) for row in sessions} == {
            "slow": ("claude", "shop", "laptop"),
            "vpn": ("codex", "shop", "desktop"),
            "post": ("claude", "blog", "laptop"),
        }
        assert await laptop.found("结账") == ["vpn"]

    texts = [text for _, text in await laptop.story("slow")]
    assert texts == ["Why is checkout slow?", "pytest -q", "1 failed", "One query for each item."]
    notes = {note["text"]: (note["tags"], note["state"]) for note in (await laptop("notes"))["notes"]}
    assert notes == {"Staging needs the office VPN": (["ops"], None), "Load the cart at once": ([], "rejected")}
    assert [task["title"] for task in (await laptop("tasks --project shop"))["tasks"]] == ["Profile the cart"]
    assert [message["text"] for message in (await laptop("inbox --project shop"))["messages"]] == ["The cart is frozen"]
    checkpoints = (await laptop("checkpoint --project shop"))["checkpoints"]
    saved = {
        checkpoint["name"]: (checkpoint["links"], [held["session"] for held in checkpoint["sessions"]])
        for checkpoint in checkpoints
    }
    assert saved == {"design": (["build"], ["slow"]), "build": (["design"], [])}
    (asset,) = (await laptop("asset list --project shop"))["assets"]
    await laptop("asset get", asset["id"])
    assert (laptop.home / "cart.png").read_bytes() == PICTURE
    assert sorted(card.name for card in laptop.log.personal.cards.values()) == ["desktop", "laptop"]
    verified = await laptop("verify")
    assert verified["bodies"]
    assert not any(verified[name] for name in ("damaged", "owed", "unreadable", "index"))

    assert not await laptop.log.append([session("regretted", ["unspeakable"])])
    await laptop("remember 'Still shared' --project blog")
    latest = next(laptop.log.store.newest_first())
    assert laptop.log.rosters[latest.entry.header.space].name == "team"
