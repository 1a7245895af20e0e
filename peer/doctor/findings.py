"""How a feature tells `peer doctor` about itself, from its own `checks.py`.

@check("Machines")
async def peers(call: Call) -> list[Finding]:
    return [Finding("desktop", "unreachable", "connection refused", fix="Run `peer start` there.")]

A check also runs where the background peer cannot start, and `call.machine.writable` is then false.
"""

from collections.abc import Awaitable, Callable, Iterable
from datetime import datetime
from typing import TypeVar

from msgspec import Struct

from peer.api.call import Call
from peer.features import load_all


class Finding(Struct):
    subject: str
    state: str  # a word or two
    detail: str = ""
    fix: str = ""  # what makes this a problem: what to do about it
    last: datetime | None = None  # when it last worked


Check = Callable[[Call], Awaitable[Iterable[Finding]]]
C = TypeVar("C", bound=Check)
_checks: list[tuple[str, Check]] = []


def check(heading: str) -> Callable[[C], C]:
    def register(function: C) -> C:
        _checks.append((heading, function))
        return function

    return register


def checks() -> list[tuple[str, Check]]:
    load_all("checks")
    return _checks
