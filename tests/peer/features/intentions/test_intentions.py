import json

from crdt.entry import LOCAL, new_subject
from peer.features.intentions.triggers import INTENTION
from peer.memory.placement.audience import Audience
from peer.memory.writer import ItemChange, Writer
from tests.support.logs import pair, sync
from tests.support.machines import eventually
from tests.support.teams import teammates


def test_an_intention_fires_once(laptop):
    (project := laptop.home / "shop").mkdir()

    def prompt(text, session, cwd=project):
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": str(cwd), "prompt": text}
        return laptop.run("hook", "claude", input=json.dumps(payload)).stdout

    def states():
        intentions = laptop.json("intentions", "--all")["intentions"]
        return {intention["action"]: intention["state"] for intention in intentions}

    wording = "Remember to bump the changelog when we cut a release"
    kept = laptop.json("remember", wording, cwd=project)
    assert laptop.json("remember", *wording.split()[1:], cwd=project) == kept
    assert kept["kind"] == "intention"
    dropped = laptop.json("intentions", "add", "call the bank", "--when", "releases", cwd=project)["id"]
    laptop.run("intentions", "cancel", dropped)
    laptop.run("intentions", "add", "renew the domain", "--due", "3d", "--everywhere")
    laptop.run("intentions", "add", "water the plants", "--due", "2020-01-01", "--everywhere")

    assert "changelog" not in eventually(lambda: prompt("prepare the release", "elsewhere", laptop.home))
    assert "changelog" not in prompt("fix the login page", "one")
    assert "bank" not in eventually(lambda: "changelog" in (output := prompt("prepare the releases", "one")) and output)
    expected = {"bump the changelog": "fired", "water the plants": "fired"}
    eventually(lambda: states() == expected | {"call the bank": "cancelled", "renew the domain": "active"})
    assert "changelog" not in prompt("prepare the release", "two")

    prompt("remind me to tag the image when docker builds", "two")
    eventually(lambda: states().get("tag the image") == "active")


ADD = "intentions add 'bump the changelog' --when release --everywhere"


async def test_a_teammates_identical_reminder_does_not_swallow_ones_own(local):
    laptop, mate, space = await teammates(local)
    theirs = ItemChange(
        INTENTION, new_subject(), "bump the changelog", {"when": "release"}, start_in=Audience(LOCAL, space)
    )
    await Writer(mate.machine).write(theirs)
    await sync(laptop.log, mate.log)

    own = await laptop(ADD)

    assert own["machine"] == "laptop"
    assert (await laptop(ADD))["id"] == own["id"]
    assert [listed["machine"] for listed in (await laptop("intentions"))["intentions"]] == ["mate", "laptop"]


async def test_a_reminder_from_ones_other_machine_counts_only_if_it_can_fire_here(local):
    laptop = await local("laptop")
    desktop = await local("desktop")
    await pair(laptop.log, desktop.log)
    await desktop(ADD)
    await sync(laptop.log, desktop.log)
    assert (await laptop(ADD))["machine"] == "desktop"

    laptop.configure('[trust]\ninject = ["this"]\n')

    assert (await laptop(ADD))["machine"] == "laptop"


async def test_a_reminder_with_a_secret_is_stored_once(local):
    laptop = await local()
    wording = f"remember to revoke ghp_{'a1B2c3D4e5' * 3}F6g7H8 when we release"

    first = await laptop("remember", wording)

    assert await laptop("remember", wording) == first
