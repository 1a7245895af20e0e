"""How a feature takes part in hooks, from its own `hooks.py`.

    @contributor(When.START, When.PROMPT)
    async def unread(call: HookCall) -> list[Piece]:
        found = await call.read(lambda index, scope: index.broadcasts(scope.projects, scope=scope))
        return [Piece(key=..., text=..., reason="an unread message", source=..., shown=...) for one in found]

A contributor is never cancelled, but what it returns after the hook's deadline is dropped. At STOP, END and
BEFORE_COMPACTION nothing waits for it. START and AFTER_COMPACTION run at the first event that can carry text, so they
also reach agents that have no such hook.
"""

import asyncio
from collections.abc import Awaitable, Callable, Container, Iterable
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

from crdt.sessions import CHUNK, Place
from index.reader import Index
from index.scope import Scope
from index.sources import Source
from peer.api.call import Call
from peer.features import load_all
from peer.hooks.moment import Moment, When
from peer.indexing.service import Indexing
from peer.recall.scopes import visibility_of

T = TypeVar("T")


class Priority(IntEnum):
    """What comes first, and is kept when there is too much. Any number in between will do."""

    MESSAGE = 80
    DECISION = 60
    ANSWER = 40
    BACKGROUND = 20


@dataclass(frozen=True, kw_only=True)
class Piece:
    key: str  # shown once in a session, and again after compaction; `key_of(source)` for a whole note or session
    text: str  # plain: it is framed and made inert later
    reason: str  # for `peer audit`
    priority: int = Priority.ANSWER
    label: str = ""  # a word or two in front, such as "Decision"
    source: Source | None = None  # gives the agent, machine, date and id that stand beside the text
    shown: Callable[[], Awaitable[object]] | None = None  # called once the agent has the text
    requested: bool = False  # the person asked for it, so only the agent's own cap limits it


@dataclass(frozen=True)
class Refusal:
    """Stops a tool call. The model reads the reason outside any frame, so it must hold no remembered text."""

    reason: str


def key_of(source: Source) -> str:
    """A note that is corrected counts as new, and a session that goes on does not."""
    return source.subject.hex() if source.kind == CHUNK else f"{source.subject.hex()} {source.ended}"


@dataclass(kw_only=True)
class HookCall(Call):
    moment: Moment
    place: Place
    seen: Container[str] = ()  # keys that this session has been shown

    async def read(self, work: Callable[[Index, Scope], T]) -> T:
        """Work on the index, off the event loop. The scope is all that may be injected into this session."""
        visibility = visibility_of(self)

        def scoped(index: Index) -> T:
            project = index.projects.of(self.place) if self.cwd else None
            projects = [project] if project else []
            return work(index, Scope(projects=projects, without_session=self.moment.session, visibility=visibility))

        return await self.machine.service(Indexing).read(scoped)


Contribution = Iterable[Piece] | Refusal | None
Contributor = Callable[[HookCall], Awaitable[Contribution]]
C = TypeVar("C", bound=Contributor)
_contributors: dict[When, list[Contributor]] = {when: [] for when in When}


def contributor(*moments: When) -> Callable[[C], C]:
    def register(function: C) -> C:
        for when in moments:
            _contributors[when].append(function)
        return function

    return register


def consult(call: HookCall) -> list[asyncio.Task[Contribution]]:
    """Start every contributor to a moment. One that fails is logged, and does not stop the rest."""
    load_all("hooks")

    async def run(function: Contributor) -> Contribution:
        given = await function(call)
        return given if given is None or isinstance(given, Refusal) else list(given)

    return [call.machine.spawn(run(function)) for function in _contributors[call.moment.when]]
