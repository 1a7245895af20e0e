"""The state of a task. Each change is a step in a field of its own, and every machine replays the steps alike."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from msgspec import Struct

from crdt.items import ITEM
from crdt.keys import DeviceId
from crdt.messages import Speaker
from index.core.machines import Machines

TASK = ITEM + "task"
STEP = "step/"  # how the name of a step's field begins

Status = Literal["suggested", "active", "paused", "completed", "closed"]
Outcome = Literal["in_flight", "completed", "abandoned"]
Action = Literal["claim", "release", "paused", "completed", "closed", "note", "result"]
Actor = tuple[DeviceId, str]  # a machine's first key and a session's id
ENDED = "completed", "closed"


class TaskStep(Struct, frozen=True, omit_defaults=True):
    """One change to a task."""

    time: int  # later than that of every step that its writer had seen, whatever the machines' clocks say
    device: DeviceId  # the machine's first key
    action: Action
    speaker: Speaker = Speaker()
    text: str = ""
    outcome: Outcome | None = None
    takes: int = 0  # the time of the claim that this step knowingly overrides
    reopens: bool = False

    @property
    def actor(self) -> Actor:
        return self.device, self.speaker.session

    def actor_name(self, machines: Machines) -> str:
        return agent_on_machine(self.speaker.agent, machines.name(self.device))


def agent_on_machine(agent: str | None, machine: str) -> str:
    return f"{agent or 'someone'} on {machine}"


@dataclass
class TaskState:
    status: Status = "suggested"
    holder: TaskStep | None = None  # the claim that stands
    lost: list[TaskStep] = field(default_factory=list)  # claims that came too late, or were taken over
    notes: list[TaskStep] = field(default_factory=list)
    results: list[TaskStep] = field(default_factory=list)
    last: TaskStep | None = None

    def apply(self, step: TaskStep) -> None:
        self.last = step
        if step.text and step.action != "result":
            self.notes.append(step)
        match step.action:
            case "claim":
                self._claim(step)
            case "result" if self.status != "closed":
                self.results.append(step)
            case "completed" if self.status != "closed":
                self.status = "completed"
            case "closed":
                self.status = "closed"
                self.results = []
            case "release" if step.reopens:
                if self.status in ENDED:
                    self.status = "suggested"
                    self.holder = None
            case "release" if self._is_open_to(step):
                self.status = "suggested"
                self._set_holder(None, by=step)
            case "paused" if self._is_open_to(step):
                self.status = "paused"

    def lost_by(self, actor: Actor) -> TaskStep | None:
        return next((claim for claim in self.lost if claim.actor == actor), None)

    def _is_open_to(self, step: TaskStep) -> bool:
        """Say whether the task is unfinished, and is unclaimed, held by the step's actor, or knowingly taken over."""
        if self.status in ENDED:
            return False
        return self.holder is None or self.holder.actor == step.actor or self.holder.time == step.takes

    def _set_holder(self, claim: TaskStep | None, by: TaskStep) -> None:
        if self.holder and self.holder.actor != by.actor:
            self.lost.append(self.holder)
        self.holder = claim

    def _claim(self, step: TaskStep) -> None:
        self.lost = [claim for claim in self.lost if claim.actor != step.actor]
        if self.holder and self.holder.actor == step.actor:
            if self.status not in ENDED:
                self.status = "active"
        elif self._is_open_to(step):
            self.status = "active"
            self._set_holder(step, by=step)
        else:
            self.lost.append(step)


def steps_of(fields: Mapping[str, object]) -> dict[str, TaskStep]:
    """Return the readable steps by their fields' names, in the order in which they count."""
    steps = {}
    for name, value in fields.items():
        if name.startswith(STEP):
            with suppress(msgspec.ValidationError):
                steps[name] = msgspec.convert(value, TaskStep)
    return {name: steps[name] for name in sorted(steps, key=lambda name: (steps[name].time, name))}


def task_state_of(fields: Mapping[str, object]) -> TaskState:
    state = TaskState()
    for step in steps_of(fields).values():
        state.apply(step)
    return state


def new_step_field() -> str:
    return f"{STEP}{int.from_bytes(os.urandom(6))}"
