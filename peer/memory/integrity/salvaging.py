"""Putting a salvaged log in place of a damaged one, or into a scratch folder for reading."""

import os
import shutil
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from crdt import audit
from crdt.clock import wall_ms
from crdt.entry import PERSONAL, next_clock
from crdt.pages import wal_is_damaged, wal_of
from crdt.replica import Replica
from crdt.salvage import Salvaged, salvage
from crdt.spare import read_spare
from crdt.store import Store
from crdt.transaction import Local, Transaction
from index.projections import layout
from index.projections.follower import Follower
from peer import home
from peer.memory.integrity.losses import Loss, Names, add_lost_from_index, losses_of
from peer.memory.integrity.spare_file import SPARED_KINDS
from peer.memory.integrity.state import DAMAGE, KEY, RULES_LOST, Damage, state_of_forgetting
from peer.memory.placement.rules import RULES_KIND
from peer.memory.state import ERASURE
from peer.runtime.machine import default_name

# Given a salvaged log and the subjects that lost something, this returns the local state that makes capture read their
# transcripts again, and how many events each of those sessions had.
Rereading = Callable[[Replica, set[bytes]], tuple[Local, dict[bytes, int]]]


def fault_in(folder: Path) -> str:
    """Return a fault for which a data folder's log must be salvaged, or "" if there is none."""
    return audit.needs_salvage(folder / home.LOG, SPARED_KINDS)


def replace_log(folder: Path, rereading: Rereading) -> None:
    """Salvage a log that nobody has open, and keep its files under another name. A crash leaves the old or the new."""
    log = folder / home.LOG
    aside = folder / f"{home.DAMAGED}-{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}.db"
    new = folder / f"{home.DAMAGED}-salvaged"
    new.unlink(missing_ok=True)
    try:
        salvaged, names = _salvage(folder, new)
        with closing(Store(sqlite3.connect(new))) as store:
            replica = Replica(store)
            transaction = Transaction(replica, 0)
            transaction.set_local(_local_state(replica, salvaged, rereading))
            for statement, rows in transaction.statements():
                store.db.executemany(statement, rows)
            store.db.commit()
        if salvaged.lost:
            aside.with_suffix(".json").write_bytes(msgspec.json.encode(names))
        try:
            aside.hardlink_to(log)
        except OSError:
            shutil.copy(log, aside)
        with suppress(FileNotFoundError):
            wal_of(log).rename(wal_of(aside))
        log.with_name(f"{log.name}-shm").unlink(missing_ok=True)
        if salvaged.lost or salvaged.has_new_key:
            shutil.rmtree(folder / home.INDEX, ignore_errors=True)
        new.replace(log)
    finally:
        new.unlink(missing_ok=True)


@contextmanager
def readable_copy(folder: Path) -> Iterator[tuple[Path, list[Loss] | None]]:
    """Yield a scratch data folder with all that can be read of a log, and what could not, or None if it is sound.

    Nothing in the data folder itself is changed.
    """
    with tempfile.TemporaryDirectory(prefix="peer-") as name:
        scratch = Path(name)
        with suppress(FileNotFoundError):
            shutil.copyfile(folder / home.SETTINGS, scratch / home.SETTINGS)
        salvaged = None
        names: Names = {}
        if not _copy_if_sound(folder, scratch / home.LOG):
            salvaged, names = _salvage(folder, scratch / home.LOG)
        with closing(Store.open(scratch / home.LOG)) as store:
            with closing(Follower(layout.new_folder(scratch / home.INDEX), store)) as follower:
                follower.catch_up()
            layout.switch(follower.folder)
            losses = losses_of(Replica(store), salvaged.lost, names) if salvaged else None
        yield scratch, losses


def _copy_if_sound(folder: Path, target: Path) -> bool:
    log = folder / home.LOG
    with suppress(sqlite3.Error):  # on a read-only disk, SQLite cannot read a WAL that a crash has left
        if not (wal_is_damaged(log) or fault_in(folder)):
            with closing(Store.open(log)) as store, closing(sqlite3.connect(target)) as copy:
                store.db.backup(copy)
            return True
    target.unlink(missing_ok=True)
    return False


def _salvage(folder: Path, target: Path) -> tuple[Salvaged, Names]:
    spare = b""
    with suppress(OSError):
        spare = (folder / home.SPARE).read_bytes()
    salvaged = salvage(folder / home.LOG, target, read_spare(spare), default_name(), SPARED_KINDS)
    with closing(Store.open(target)) as store:
        return salvaged, add_lost_from_index(folder / home.INDEX, store, salvaged.lost)


def _local_state(replica: Replica, salvaged: Salvaged, rereading: Rereading) -> Local:
    """Return the local state with which the salvaged log starts, besides what it has kept."""
    store = replica.store
    earlier = DAMAGE.get(store, KEY) or Damage()
    lost = earlier.lost + salvaged.lost
    missing = [entry for entry in lost if not entry.harmless]
    capture, lengths = rereading(replica, {entry.subject for entry in missing})
    damage = Damage(
        lost=lost,
        arrival=store.last_arrival(),
        row=next(store.newest_first()).id,
        clock=next_clock(0, wall_ms()),
        lengths=earlier.lengths | lengths,
        has_new_key=salvaged.has_new_key,
        rules_name_lost_key=earlier.rules_name_lost_key or (salvaged.has_new_key and store.has_kind(RULES_KIND)),
        accepted_gaps=earlier.accepted_gaps,
    )

    doubtful_kinds = [RULES_KIND] if salvaged.had_spare else [RULES_KIND, ""]
    are_rules_lost = any(entry.kind in doubtful_kinds and entry.space == PERSONAL for entry in missing)

    erasing = ERASURE.get(store, "done")
    if not erasing or erasing.erasure >= store.last_erasure():  # otherwise the damaged file still holds erased text
        damage.forgotten = state_of_forgetting(replica)
    return {
        **capture,
        **DAMAGE.rows(replica, {KEY: damage}),
        **RULES_LOST.rows(replica, {KEY: True} if are_rules_lost or damage.rules_name_lost_key else {}),
        **ERASURE.rows(replica, {"done": None}),  # its numbers may be those of lost rows
    }
