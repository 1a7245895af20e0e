"""The command that shows what hooks have injected."""

import asyncio
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from peer.features.injection.audit import ERASED, Injection, Reason
from peer.features.injection.service import HookSettings, Injector
from peer.memory.view import Agent, Since
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Limit, described, operation
from peer.runtime.times import local_time, parse_time
from peer.runtime.tokens import CHARACTERS_PER_TOKEN, tokens_in


class Injected(Struct):
    time: datetime
    agent: str
    session: str
    when: str
    bytes: int
    tokens: int
    reasons: list[Reason]
    text: str


class Injections(Struct):
    on: bool
    total: int
    tokens: int
    injections: list[Injected]


def _described(injection: Injection) -> Injected:
    erased = injection.text == ERASED
    return Injected(
        time=local_time(injection.time),
        agent=injection.agent,
        session=injection.session,
        when=injection.when,
        bytes=injection.bytes,
        tokens=injection.bytes // CHARACTERS_PER_TOKEN if erased else tokens_in(injection.text),
        reasons=injection.reasons,
        text=injection.text,
    )


@operation("audit", Group.AGENTS, Access.ADMIN)
async def audit(
    call: Call,
    *,
    agent: Agent = None,
    session: Annotated[str | None, described("only into this session, by the start of the agent's id")] = None,
    since: Since = None,
    limit: Limit = 5,
) -> Injections:
    """Show what hooks put into your agents' context, and why, the latest last.

    `peer config set hooks.inject false` turns all of it off.
    """
    start = parse_time(since) if since else 0
    matching = [
        _described(injection)
        for injection in await asyncio.to_thread(call.machine.service(Injector).audit.read)
        if injection.time >= start and agent in (None, injection.agent) and injection.session.startswith(session or "")
    ]
    on = call.machine.settings(HookSettings).inject
    return Injections(on, len(matching), sum(injected.tokens for injected in matching), matching[-limit:])
