"""How a feature adds lines to `peer doctor`, from its own `checks.py`.

For example:

    @check("Machines")
    async def peers(call: Call) -> list[Finding]:
        return [Finding("desktop", "unreachable", "connection refused", fix="Run `peer start` there.")]

A check also runs where the background peer cannot start, and `call.machine.writable` is then false.
"""

from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from peer.runtime.call import Call
from peer.runtime.registry import load


class Finding(Struct):
    subject: str
    state: str  # a word or two
    detail: str = ""
    fix: str = ""  # what to do about it; a finding that has a fix counts as a problem
    last: datetime | None = None  # when it last worked


Check = Callable[[Call], Awaitable[Iterable[Finding]]]
C = TypeVar("C", bound=Check)
_checks: list[tuple[str, Check]] = []


def check(heading: str) -> Callable[[C], C]:
    """Register a check, whose findings are shown under a heading."""

    def register(function: C) -> C:
        _checks.append((heading, function))
        return function

    return register


def checks() -> list[tuple[str, Check]]:
    """Return every feature's checks, each with its heading."""
    load("checks")
    return _checks
