"""Write a small data folder with this version, for later ones to open: `python -m tests.compatibility.make NAME`.

Make one whenever a stored format changes, and never replace an earlier one. The folder is committed with its
private keys, so they must never be used for anything else.
"""

import asyncio
import os
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path

from crdt.entry import Draft
from crdt.sessions import Place
from peer.memory.spaces import Spaces
from tests.support.inprocess import Local
from tests.support.logs import pair, sync
from tests.support.memory import session

FOLDERS = Path(__file__).with_name("folders")
SHOP, BLOG = Place("/src/shop", "example.com/acme/shop"), Place("/src/blog", "example.com/acme/blog")
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(range(256))
STEPS = ["Why is checkout slow?", ("command", "pytest -q", "1 failed"), ("reply", "One query for each item.")]
WHEN = 1_780_000_000_000


async def fill(laptop, desktop):
    await pair(laptop.log, desktop.log)
    await laptop.log.append([session("slow", STEPS, time=WHEN, place=SHOP)])
    await desktop.log.append([session("vpn", ["结账 needs the VPN"], agent="codex", time=WHEN, place=SHOP)])
    await desktop.log.append([session("regretted", ["unspeakable"], time=WHEN, place=SHOP)])
    note = (await desktop("remember 'Staging needs the VPN' --project shop --tag ops"))["id"]
    await sync(laptop.log, desktop.log)

    await laptop("space create team")
    team, post = laptop.machine.service(Spaces).named("team"), session("post", ["Draft a post"], time=WHEN, place=BLOG)
    await laptop.log.append([Draft(post.kind, post.subject, post.body, team)])
    await laptop("space assign blog team")
    await laptop("notes edit", note, "Staging needs the office VPN")
    await laptop("promote slow 'Load the cart at once' --state rejected --reason 'too much memory'")
    (laptop.home / "cart.png").write_bytes(PICTURE)
    lines = ["tasks add 'Profile the cart'", "broadcast 'The cart is frozen'", "asset add cart.png"]
    for line in *lines, "checkpoint new design", "save slow", "checkpoint new build", "link design build":
        await laptop(line, "--project", "shop")
    await laptop("forget regretted --yes")
    await sync(laptop.log, desktop.log)


async def make(archive):
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"HOME": folder, "PEER_MODEL": "none"}
        laptop, desktop = [await Local.open(Path(folder, name)) for name in ("laptop", "desktop")]
        try:
            await fill(laptop, desktop)
        finally:
            await laptop.machine.close()
            await desktop.machine.close()
        with closing(sqlite3.connect(laptop.machine.log_path)) as db:
            db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

        def anonymous(member):
            member.uid = member.gid = 0
            member.uname = member.gname = ""
            return None if member.name.endswith(("-wal", "-shm")) else member

        # The index too, since a later version must cope with an outdated one.
        with tarfile.open(archive, "x:xz") as packed:
            packed.add(laptop.data, ".peer", filter=anonymous)


if __name__ == "__main__":
    FOLDERS.mkdir(exist_ok=True)
    asyncio.run(make(FOLDERS / f"{sys.argv[1]}.tar.xz"))
