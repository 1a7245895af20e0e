import sqlite3
from contextlib import closing

from index.projections import layout


def change(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def test_the_log_is_repaired_from_another_machine_and_the_index_from_the_log(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    laptop.run("remember", "Staging needs the quokka VPN")
    desktop.run("sync")
    assert "Nothing is damaged" in laptop.run("verify").stdout

    def index():
        return layout.current(laptop.data / "index")

    change(index() / layout.TABLES, "DELETE FROM items; DELETE FROM texts; DELETE FROM sources")
    assert "it lacks 1" in laptop.run("verify").stdout
    assert laptop.hits("quokka")
    with next((index() / layout.TEXT).glob("*.idx")).open("r+b") as postings:
        postings.write(b"\xff" * 4)
    assert laptop.json("verify")["index"] == ["a file of the text index is damaged"]
    assert laptop.hits("quokka")

    desktop.stop()
    note = "(SELECT id FROM entries WHERE kind = 'item.note')"
    change(laptop.data / "log.db", f"UPDATE payloads SET payload = zeroblob(60) WHERE entry = {note}")
    alone = laptop.run("verify", check=False)
    assert alone.returncode == 1
    assert "Still damaged: 1 entry" in alone.stdout
    assert not laptop.hits("quokka")
    desktop.run("sync")
    result = laptop.json("verify")
    assert (result["damaged"], result["index"], result["unreadable"]) == (0, [], 0)
    assert laptop.hits("quokka")
