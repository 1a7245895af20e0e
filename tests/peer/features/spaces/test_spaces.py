import json

import pytest

from crdt.entry import LOCAL, PERSONAL
from crdt.sessions import Place
from peer.memory.placement.rules import Rule, rule_for
from tests.support.machines import eventually
from tests.support.remains import remains
from tests.support.transcripts import write_session

TEAM, ME = b"t" * 16, b"m" * 32
SHOP = Place("/work/shop", "github.com/acme/shop", "c0ffee")


def pattern(text, space):
    return Rule(space, 0, pattern=text)


@pytest.mark.parametrize(
    ("rules", "place", "expected"),
    [
        ([], SHOP, PERSONAL),
        ([pattern("github.com/ACME/*", TEAM)], SHOP, TEAM),
        ([pattern("github.com/other/*", TEAM)], SHOP, PERSONAL),
        ([pattern("*", LOCAL), pattern("/work/*", TEAM)], SHOP, TEAM),
        ([pattern("sho?", LOCAL), pattern("github.com/acme/*", TEAM)], SHOP, LOCAL),
        ([pattern("/work/*", LOCAL), Rule(TEAM, 0, remote="github.com/acme/shop")], SHOP, TEAM),
        ([pattern("*", TEAM)], Place(), TEAM),
        ([Rule(TEAM, 0, folder="/work/shop", device=b"x" * 32)], Place("/work/shop"), PERSONAL),
        ([Rule(TEAM, 0, folder="/work", device=ME)], SHOP, PERSONAL),
        ([Rule(LOCAL, 0, folder="/work", device=ME)], SHOP, LOCAL),
        ([Rule(LOCAL, 0, folder="/work/sh", device=ME)], SHOP, PERSONAL),
        ([Rule(TEAM, 0, folder="/work/shop", device=ME)], SHOP, TEAM),
        ([Rule(TEAM, 0, remote="github.com/acme/old", folder="/work/shop", device=ME)], SHOP, PERSONAL),
        ([Rule(TEAM, 0, remote="github.com/other/shop", root_commit="c0ffee")], SHOP, PERSONAL),
    ],
)
def test_which_rule_decides(rules, place, expected):
    for ordered in rules, rules[::-1]:
        rule = rule_for(ordered, place, {ME})
        assert (rule.space if rule else PERSONAL) == expected


def test_a_teammate_gets_one_project_and_no_authority(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    colleague = machines("colleague")
    for name in "shop", "diary", "hobby":
        (laptop.home / name).mkdir()

    def work(project, word):
        write_session(laptop.home, "claude", [("user", f"about {word}")], cwd=str(laptop.home / project))
        laptop.run("index")

    work("shop", "earlierword")
    laptop.run("remember", "an earliernote", "--project", "./shop")
    laptop.run("space", "create", "team")
    assert laptop.json("space", "assign", "./shop", "team")["elsewhere"] == 2
    laptop.run("space", "assign", "dia*", "local")
    work("shop", "sharedword")
    work("diary", "localword")
    work("hobby", "personalword")
    laptop.pair_with(colleague, "--space", "team")
    laptop.run("sync")

    def known(machine):
        words = "earlierword earliernote sharedword localword personalword".split()
        return [word for word in words if remains(machine, word)]

    assert known(colleague) == ["sharedword"]
    assert known(desktop) == ["earlierword", "earliernote", "sharedword", "personalword"]

    laptop.run("space", "invite", "team", "desktop")
    assert laptop.json("space", "assign", "./shop", "team", "--history", "--yes")["republished"] == 2
    eventually(lambda: desktop.hits("sharedword") and colleague.hits("earliernote") and colleague.hits("earlierword"))
    assert known(colleague) == ["earlierword", "earliernote", "sharedword"]
    assert len(desktop.hits("earlierword")) == len(desktop.json("notes")["notes"]) == 1

    session = colleague.hits("sharedword")[0]["id"]
    for command in ("forget", session), ("revoke", "laptop"), ("space", "invite", "team", "desktop", "--admin"):
        assert "admin" in colleague.run(*command, "--yes", check=False).stderr

    colleague.run("space", "assign", "*", "team")
    colleague.run("remember", "Zeppelin ballast must be checked", "--project", "shop", "--type", "decision")
    eventually(lambda: laptop.hits("zeppelin"))

    def injected(session):
        payload = {"hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": str(laptop.home / "shop")}
        return laptop.run("hook", "claude", input=json.dumps(payload | {"prompt": "zeppelin ballast checked"})).stdout

    assert "Zeppelin" not in injected("one")
    laptop.run("config", "set", "trust.inject", "own", "colleague")
    eventually(lambda: "Zeppelin" in injected("two"))
    laptop.run("config", "set", "trust.search", "own")
    found = laptop.json("search", "zeppelin")
    assert (found["hits"], found["withheld"]) == ([], 1)
    laptop.configure("[trust]\nsearch = 5")
    assert "settings" in laptop.run("search", "zeppelin", check=False).stderr and not injected("three")
    laptop.configure("")

    colleague.run("space", "leave", "team", "--yes")
    eventually(lambda: [one["name"] for one in laptop.json("devices")["devices"] if one["revoked"]] == ["colleague"])
    work("shop", "laterword")
    eventually(lambda: desktop.hits("laterword"))
    assert not remains(colleague, "laterword")
