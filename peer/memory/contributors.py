"""How a feature tells agents something unasked, from its own `hooks.py`.

    @contributor(When.START, When.PROMPT)
    async def latest_messages(call: HookCall) -> list[Piece]:
        messages = await call.read(lambda view, scope: view.broadcasts(scope))
        return [Piece(key=key_of(sent.source), text=sent.message.text, reason="a message") for sent in messages]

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
from index.core.scope import Scope
from index.core.sources import Source
from index.search.signals.verdicts import mark
from peer.agents.kit.hook_event import HookEvent, When
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.registry import load

T = TypeVar("T")


class Priority(IntEnum):
    """What comes first, and is kept when there is too much. Any number in between will do."""

    MESSAGE = 80
    DECISION = 60
    ANSWER = 40
    BACKGROUND = 20


@dataclass(frozen=True, kw_only=True)
class Piece:
    """One thing to tell an agent. The pieces from all contributors are fitted into one budget."""

    key: str  # shown once in a session, and again after compaction; `key_of(source)` for a whole note or session
    text: str  # plain: it is framed and made inert later
    reason: str  # for `peer audit`
    priority: int = Priority.ANSWER
    label: str = ""  # a word or two in front, such as "Decision"
    source: Source | None = None  # gives the agent, machine, date and id that stand beside the text
    event: int | None = None  # the one that it quotes, at which `peer show` then opens
    quotes: str = ""  # without a source: the printed id of all that it quotes, so that forgetting can tell
    shown: Callable[[], Awaitable[object]] | None = None  # called once the agent has the text
    requested: bool = False  # the person asked for it, so only the agent's own cap limits it


@dataclass(frozen=True)
class Refusal:
    """Stops a tool call. The model reads the reason outside any frame, so it must hold no remembered text."""

    reason: str


def key_of(source: Source) -> str:
    """Return the key of a note or session. It changes when a note is edited, but not as a session grows."""
    return source.subject.hex() if source.kind == CHUNK else f"{source.subject.hex()} {source.ended}"


def verdict_marks(view: View, source: Source) -> list[str]:
    """Return the mark of a session that has since been accepted, rejected or superseded."""
    return [mark(ruling.verdict) for ruling in view.rulings([source.subject]).values()]


@dataclass(kw_only=True)
class HookCall(Call):
    """A call that comes from an agent's hook."""

    event: HookEvent
    place: Place
    seen: Container[str] = ()  # keys that this session has been shown

    async def read(self, work: Callable[[View, Scope], T]) -> T:
        """Run something on a view, off the event loop. The scope is this project, without the calling session."""

        def scoped(view: View) -> T:
            project = view.projects.of(self.place) if self.cwd else None
            projects = [project] if project else []
            return work(view, Scope(projects=projects, without_session=self.event.session))

        return await Memory(self).read(scoped)


Contribution = Iterable[Piece] | Refusal | None
Contributor = Callable[[HookCall], Awaitable[Contribution]]
C = TypeVar("C", bound=Contributor)
_contributors: dict[When, list[Contributor]] = {when: [] for when in When}


def contributor(*events: When) -> Callable[[C], C]:
    def register(function: C) -> C:
        for when in events:
            _contributors[when].append(function)
        return function

    return register


def consult(call: HookCall) -> list[asyncio.Task[Contribution]]:
    """Start every contributor to an event. One that fails is logged, and does not stop the rest."""
    load("hooks")

    async def run(function: Contributor) -> Contribution:
        given = await function(call)
        return given if given is None or isinstance(given, Refusal) else list(given)

    return [call.machine.spawn(run(function)) for function in _contributors[call.event.when]]
