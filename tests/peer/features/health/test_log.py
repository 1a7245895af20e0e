from tests.support.logs import pair, sync


def test_the_log_lists_entries_without_their_content(laptop):
    note = laptop.json("remember", "Staging needs the VPN")["id"]
    laptop.run("forget", note, "--yes")

    listed = laptop.json("log", "--kind", "item.note")

    (entry,) = listed["entries"]
    assert (entry["id"], entry["machine"], entry["body"]) == (note, "laptop", "erased")
    assert listed["erased"] == 1
    assert "tombstone" in laptop.run("log").stdout


async def test_entries_that_trust_withholds_are_not_listed_and_do_not_use_up_the_limit(local):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    own = await laptop("remember 'Staging needs the VPN'")
    other = await desktop("remember 'Deploys wait for the lock'")
    await sync(laptop.log, desktop.log)

    async def latest_note():
        (entry,) = (await laptop("log --kind item.note --limit 1"))["entries"]
        return entry["id"]

    assert await latest_note() == other["id"]
    laptop.configure('[trust]\nsearch = ["this"]\n')
    assert await latest_note() == own["id"]
    assert {entry["machine"] for entry in (await laptop("log"))["entries"]} == {"laptop"}
