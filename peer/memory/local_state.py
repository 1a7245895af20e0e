"""Local state: what a machine keeps for itself and never sends. Each part says what forgetting does to it.

A package declares its local state in its own `state.py`:

    VISITS = Topic("checkpoint visits", int, on_forget=KEEP)
    AUDIT = LocalFiles("audit.jsonl", on_forget=erase_texts)

A topic is a table of values by key, inside the log's file. Local files lie beside it in the data folder.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec

from crdt.errors import Malformed
from crdt.replica import Replica
from crdt.secrets import found_in, masked, masked_text
from crdt.store import Store
from crdt.transaction import Local
from peer.runtime import registry
from peer.runtime.machine import Machine

T = TypeVar("T")


class OnForget(Enum):
    KEEP = auto()  # it holds nothing from sessions or notes: only counts, ids and this machine's own setup
    MASK = auto()  # forgotten secrets are masked in its keys and values, also in those written later


KEEP: Literal[OnForget.KEEP] = OnForget.KEEP
MASK = OnForget.MASK


@dataclass(frozen=True)
class DropWith(Generic[T]):
    """Delete a row once a session or item that it is about is forgotten. The other rows are masked."""

    subjects: Callable[[str, T], Iterable[bytes]]  # from a row's key and value
    needs_all: bool = False  # keep a row until every one of its subjects is forgotten


@dataclass(frozen=True)
class DropKeys:
    """Like `DropWith`, for rows that do not say by themselves what they are about."""

    forgotten: Callable[[Replica], set[str]]  # returns the keys of the rows to delete


class HasStore(Protocol):
    @property
    def store(self) -> Store: ...


@dataclass(frozen=True)
class Topic(Generic[T]):
    """Read it through the machine on the event loop, and through a view or a thread's own store elsewhere.

    A value that cannot be read counts as missing. Writing None deletes a row.
    """

    name: str
    shape: type[T]
    on_forget: OnForget | DropWith[T] | DropKeys
    is_prefix: bool = False  # it declares all the topics that begin with the name; `named` gives one of them
    is_spared: bool = False  # the spare file has a copy of it, in case the log is damaged

    def named(self, suffix: str) -> "Topic[T]":
        return replace(self, name=self.name + suffix, is_prefix=False)

    def get(self, reader: HasStore | Store, key: str) -> T | None:
        with suppress(Malformed):
            return _store_of(reader).local(self.name, key, self.shape)
        return None

    def all(self, reader: HasStore | Store) -> dict[str, T]:
        return _store_of(reader).locals(self.name, self.shape)

    async def put(self, machine: Machine, key: str, value: T | None) -> None:
        await self.update(machine, {key: value})

    def put_soon(self, machine: Machine, key: str, value: T | None) -> None:
        """Write without waiting. The write is finished before the machine closes."""
        machine.finish_in_background(self.put(machine, key, value))

    async def update(self, machine: Machine, values: Mapping[str, T | None]) -> None:
        if values:
            await machine.log.append(local=self.rows(machine.replica, values))

    def rows(self, replica: Replica, values: Mapping[str, T | msgspec.Raw | None]) -> Local:
        """Return values, encoded or not, as the log takes them, for a commit that also holds entries or topics."""
        if self.on_forget is KEEP or not replica.fingerprints:
            return {(self.name, key): value for key, value in values.items()}
        return {
            (self.name, masked_text(key, replica.fingerprints)): _masked_value(value, replica)
            for key, value in values.items()
        }

    def without_forgotten(self, replica: Replica) -> Local:
        """Return the changes that take everything forgotten out of this topic."""
        changes: dict[tuple[str, str], object] = {}
        dropped = self.on_forget.forgotten(replica) if isinstance(self.on_forget, DropKeys) else set()
        for key, encoded in replica.store.locals_encoded(self.name).items():
            if key in dropped or self._is_about_forgotten(replica, key):
                changes[self.name, key] = None
            elif found_in(key.encode() + encoded, replica.fingerprints):
                changes[self.name, key] = None
                changes |= self.rows(replica, {key: self.get(replica, key)})
        return changes

    def _is_about_forgotten(self, replica: Replica, key: str) -> bool:
        if not isinstance(self.on_forget, DropWith):
            return False
        value = self.get(replica, key)
        if value is None:
            return True
        forgotten = [replica.generation(subject) is None for subject in self.on_forget.subjects(key, value)]
        return any(forgotten) and (all(forgotten) or not self.on_forget.needs_all)


@dataclass(frozen=True)
class LocalFiles:
    """A file or folder in the data folder, together with those whose names begin with its name."""

    name: str
    on_forget: Literal[OnForget.KEEP] | Callable[[Machine], Awaitable[None]]
    # After an upgrade, this removes each text of which the given function says that it holds a secret.
    on_new_rules: Callable[[Machine, Callable[[str], bool]], Awaitable[None]] | None = None

    def path(self, machine: Machine) -> Path:
        return machine.folder / self.name


def declared(kind: type[T]) -> list[T]:
    """Return every `Topic`, or all the `LocalFiles`."""
    found = (value for module in registry.load("state") for value in vars(module).values())
    return list(dict.fromkeys(value for value in found if isinstance(value, kind)))


def declaration_of(name: str) -> Topic[Any] | None:
    """Return the declared topic under which rows with this name are stored."""
    for topic in sorted(declared(Topic), key=lambda topic: topic.is_prefix):  # a whole name comes before a prefix
        if name == topic.name or (topic.is_prefix and name.startswith(topic.name)):
            return replace(topic, name=name, is_prefix=False)
    return None


async def erase_forgotten(machine: Machine) -> None:
    """Take everything that has been forgotten out of all local state."""
    for files in declared(LocalFiles):
        if files.on_forget is not KEEP:
            await files.on_forget(machine)
    for name in machine.store.local_topics():
        # A topic that another version of Peer wrote may hold any text.
        topic = declaration_of(name) or Topic(name, object, MASK)
        if topic.on_forget is not KEEP:
            await machine.log.keep_planned(partial(topic.without_forgotten, machine.replica))


def _store_of(reader: HasStore | Store) -> Store:
    return reader if isinstance(reader, Store) else reader.store


def _masked_value(value: object, replica: Replica) -> object:
    if value is None:
        return None
    encoded = msgspec.msgpack.encode(value)
    return msgspec.Raw(masked(encoded, found_in(encoded, replica.fingerprints)))
