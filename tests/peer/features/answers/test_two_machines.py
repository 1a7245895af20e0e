from tests.support.machines import eventually
from tests.support.mcp import Agent
from tests.support.remains import remains
from tests.support.transcripts import write_session

ERROR = "ImportError: libquokka.so: cannot open shared object file"
STEPS = [
    ("user", "The nightly report is broken"),
    ("run", "make report", ERROR, 2),
    ("run", "apt-get install libquokka", "done", 0),
    ("edit", "/home/dev/shop/quokka.mk", "JOBS = 8", "JOBS = 1"),
    ("run", "make report", "ok", 0),
    ("assistant", "We chose one job in quokka.mk because the library is not thread-safe."),
]


def test_what_one_machine_learnt_is_answered_on_another_until_it_is_forgotten(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    write_session(desktop.home, "codex", STEPS, session="nightly")
    desktop.run("index")
    desktop.run("broadcast", "The report is green again")
    laptop.run("sync")

    assert "apt-get install libquokka" in laptop.run("fix", "-", input=f"make: entering\n{ERROR}\n").stdout
    assert laptop.json("how", "report")["commands"][0]["machines"] == ["desktop"]
    assert "not thread-safe" in laptop.run("blame", "quokka.mk").stdout
    for _ in range(2):  # looking marks nothing as read
        today = laptop.run().stdout
        for part in "nightly report", "desktop", "The report is green again":
            assert part in today
    agent = Agent(laptop)
    span = laptop.json("restore", "quokka.mk")["spans"][0]["span"]
    assert "apt-get install libquokka" in agent.call("work", mode="fix", query=ERROR)
    assert "JOBS = 8" in agent.call("work", mode="restore", query=f"quokka.mk {span}")

    laptop.run("promote", "nightly", "--state", "rejected", "--reason", "wrong library")
    assert "wrong library" in laptop.run("fix", ERROR).stdout

    write_session(laptop.home, "claude", [("run", "wombatctl up", "error: wombat is asleep", 1)], session="brief")
    laptop.run("index")
    assert "tables.db" in " ".join(remains(laptop, "wombatctl"))
    laptop.run("forget", "brief", "--yes")
    eventually(lambda: not remains(laptop, "wombatctl"))
