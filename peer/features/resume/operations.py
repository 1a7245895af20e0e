"""The hidden operations behind `peer resume`, `peer handoff` and the web page's list of ways to continue."""

import os
from contextlib import suppress
from typing import Annotated

from msgspec import Struct

from crdt.errors import PeerError
from index.core.ids import printed_id
from peer import agents
from peer.capture.service import Capture
from peer.features.resume import plan
from peer.features.resume.history import history_of
from peer.features.resume.plan import ResumePlan
from peer.features.resume.planning import PlanOptions, can_reopen, make_plan
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, described, operation


@operation("resume plan", Group.HIDDEN, Access.READ)
async def resume_plan(
    call: Call,
    id: str | None = None,
    *,
    agent: str | None = None,
    folder: str | None = None,
    budget: Annotated[int, described("tokens", ge=plan.FEWEST_BRIEF_TOKENS)] = plan.COPY_TOKENS,
    brief: bool = False,
) -> ResumePlan:
    """Plan how to continue a session here. With `brief`, plan a handoff instead."""
    clean = Cleaner.of(call.machine)
    options = PlanOptions(agent, folder, budget, brief_only=brief)
    memory = Memory(call)
    # The session may have ended a moment ago. In a sandbox this fails, and what is already indexed must do.
    with suppress(PeerError):
        await call.machine.service(Capture).catch_up(call.progress, call.environment)
        await memory.caught_up()
    return await memory.read(lambda view: make_plan(call, view, history_of(call, view, id), options, clean))


class ResumeCommand(Struct):
    agent: str
    title: str
    command: str
    native: bool  # the agent gets the session as its own, rather than a brief


class ResumeCommands(Struct):
    commands: list[ResumeCommand]


@operation("resume commands", Group.HIDDEN, Access.READ)
async def resume_commands(call: Call, id: str) -> ResumeCommands:
    """List the commands that continue a session: in its own agent, then in each other one on this machine."""
    from peer.features.setup.layout import is_present

    def list_commands(view: View) -> ResumeCommands:
        history = history_of(call, view, id)
        source = history.source
        commands = []
        for agent in sorted(agents.every(), key=lambda agent: agent.name != source.agent):
            command = f"peer resume {printed_id(source.subject)}"
            if agent.name != source.agent:
                if not (agent.wiring and is_present(agent.wiring, call.environment or os.environ)):
                    continue
                command += f" --in {agent.name}"
            can_copy = bool(agent.wiring and agent.wiring.write and history.trusted)
            native = can_copy or can_reopen(call, view, history, agent)
            commands.append(ResumeCommand(agent.name, agent.title, command, native))
        return ResumeCommands(commands)

    return await Memory(call).read(list_commands)
