from tests.support.machines import eventually


def test_two_histories_merge_and_later_notes_follow(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    laptop.run("remember", "Staging needs the VPN")
    desktop.run("remember", "The printer is called Gutenberg")
    laptop.pair_with(desktop)
    print(desktop.run("sync").stdout)
    assert desktop.hits("VPN")
    laptop.run("remember", "Deploys wait until Tuesday")
    eventually(lambda: desktop.hits("Tuesday"))
    print(laptop.run("status").stdout, laptop.diagnostics, desktop.diagnostics)
    desktop.stop()
    print(laptop.run("sync").stdout)
    print(desktop.run("sync").stdout)
