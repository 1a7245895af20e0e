import shutil

from tests.support.machines import eventually
from tests.support.remains import remains


def names(machine, **facts):
    return [device["name"] for device in machine.json("devices")["devices"] if facts.items() <= device.items()]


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
    assert stolen.hits("theft")
    assert names(stolen, revoked=False) == ["stolen"]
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
    eventually(lambda: names(desktop, device=key) and desktop.hits("copy"))
    copy.stop()
    eventually(lambda: laptop.hits("copy"))

    laptop.run("revoke", key, "--yes")

    laptop.run("remember", "still in touch")
    eventually(lambda: desktop.hits("still in touch"))
    assert names(desktop, device=key, revoked=True) == ["laptop"]


def test_revoking_after_a_leave_stops_a_copy_with_the_old_key_and_names_whom_it_let_in(machines):
    desktop, laptop = machines.paired("desktop", "laptop")
    laptop.pair_with(machines("server"))
    desktop.run("space", "create", "team")
    desktop.run("space", "invite", "team", "laptop")
    eventually(lambda: "team" in laptop.run("space").stdout and "server" in names(desktop))
    laptop.stop()
    copy = machines("copy")
    shutil.copytree(laptop.data, copy.data, ignore=shutil.ignore_patterns("*.sock"))
    laptop.run("leave", "--yes")
    eventually(lambda: names(desktop).count("laptop") == 2)

    assert "it let in will stay: server" in desktop.run("revoke", "laptop", check=False).stderr
    printed = desktop.run("revoke", "laptop", "--yes").stdout
    assert "Revoked laptop from personal, team." in printed
    assert "server  personal  peer revoke" in printed
    desktop.run("sync")
    desktop.run("remember", "the newplan")
    copy.run("sync", check=False)
    assert not remains(copy, "newplan")
