import asyncio
from datetime import datetime
from typing import Annotated

from msgspec import Struct

from peer.api.call import Call
from peer.api.operation import Access, Group, Limit, described, operation
from peer.hooks.audit import ERASED, Reason
from peer.hooks.service import Hooks, HookSettings
from peer.recall.scopes import Agent, Since
from peer.times import moment, parse_time
from peer.tokens import CHARACTERS_PER_TOKEN, tokens_in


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
    found = [
        Injected(
            moment(one.time),
            one.agent,
            one.session,
            one.when,
            one.bytes,
            one.bytes // CHARACTERS_PER_TOKEN if one.text == ERASED else tokens_in(one.text),
            one.reasons,
            one.text,
        )
        for one in await asyncio.to_thread(call.machine.service(Hooks).audit.read)
        if one.time >= start and agent in (None, one.agent) and one.session.startswith(session or "")
    ]
    on = call.machine.settings(HookSettings).inject
    return Injections(on, len(found), sum(one.tokens for one in found), found[-limit:])
