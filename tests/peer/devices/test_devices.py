import shutil

from tests.support.machines import eventually
from tests.support.remains import remains


def names(machine, **facts):
    return [one["name"] for one in machine.json("devices")["devices"] if facts.items() <= one.items()]


def test_a_revoked_machine_gets_nothing_new_and_can_come_back_under_a_new_key(machines):
    laptop, desktop, stolen = machines.paired("laptop", "desktop", "spare")
    stolen.run("devices", "rename", "stolen")
    stolen.run("remember", "written before the theft")
    eventually(lambda: "stolen" in names(desktop) and laptop.hits("theft"))
    assert "one line" in laptop.run("devices", "rename", "a\x1b[2Jb", check=False).stderr
    assert "itself" in laptop.run("revoke", "laptop", "--yes", check=False).stderr
    assert "cannot be taken back" in laptop.run("revoke", "stolen", check=False).stderr

    assert "cannot be taken back" in laptop.run("revoke", "stolen", "--yes").stdout
    eventually(lambda: names(desktop, revoked=True) == ["stolen"])
    desktop.run("remember", "the newplan")
    eventually(lambda: laptop.hits("newplan"))
    stolen.run("sync", check=False)
    assert not remains(stolen, "newplan")
    assert desktop.hits("theft")
    assert "already" in laptop.run("revoke", "stolen", "--yes", check=False).stderr

    stolen.run("leave", "--yes")
    assert stolen.hits("theft") and names(stolen, revoked=False) == ["stolen"]
    laptop.pair_with(stolen)
    eventually(lambda: stolen.hits("newplan"))


def test_revoking_a_copy_of_this_machine_does_not_revoke_this_one(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    laptop.stop()
    copy = machines("copy")
    shutil.copytree(laptop.data, copy.data, ignore=shutil.ignore_patterns("*.sock"))
    desktop.stop()
    copy.run("remember", "from the copy")
    copy.stop()
    laptop.run("remember", "from the original")
    desktop.run("sync")
    laptop.stop()
    eventually(lambda: copy.hits("original"))
    key = copy.json("status")["device"]
    eventually(lambda: key in [one["device"] for one in desktop.json("devices")["devices"]] and desktop.hits("copy"))
    copy.stop()
    eventually(lambda: laptop.hits("copy"))

    laptop.run("revoke", key, "--yes")

    laptop.run("remember", "still in touch")
    eventually(lambda: desktop.hits("still in touch"))
    assert [one["revoked"] for one in desktop.json("devices")["devices"] if one["device"] == key] == [True]
