"""What has become of a task. Every change is a step in a field of its own, and every machine replays them alike."""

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

TASK = ITEM + "task"
STEP = "step/"

Status = Literal["suggested", "active", "paused", "completed", "closed"]
Outcome = Literal["in_flight", "completed", "abandoned"]
Action = Literal["claim", "release", "paused", "completed", "closed", "note", "result"]
ENDED = "completed", "closed"


class Step(Struct, frozen=True, omit_defaults=True):
    """Its time is later than that of every step that its writer had seen, whatever the machines' clocks say."""

    time: int
    device: DeviceId  # the machine's first key
    action: Action
    speaker: Speaker = Speaker()
    text: str = ""
    outcome: Outcome | None = None
    takes: int = 0  # the time of the claim that this step knowingly overrides
    reopens: bool = False

    @property
    def actor(self) -> tuple[DeviceId, str]:
        return self.device, self.speaker.session


@dataclass
class Progress:
    status: Status = "suggested"
    holder: Step | None = None
    lost: list[Step] = field(default_factory=list)  # claims that came too late, or were taken over
    notes: list[Step] = field(default_factory=list)
    results: list[Step] = field(default_factory=list)
    last: Step | None = None

    def apply(self, step: Step) -> None:
        self.last = step
        if step.text and step.action != "result":
            self.notes.append(step)
        if step.action == "claim":
            self._claim(step)
        elif step.action == "result":
            if self.status != "closed":
                self.results.append(step)
        elif step.action == "release" and step.reopens:
            self.status, self.holder = ("suggested", None) if self.status in ENDED else (self.status, self.holder)
        elif step.action == "closed":
            self.status, self.results = "closed", []
        elif step.action == "completed":
            self.status = "closed" if self.status == "closed" else "completed"
        elif step.action != "note" and self.status not in ENDED and not self._rival(step):
            self.status = "paused" if step.action == "paused" else "suggested"
            if step.action == "release":
                self._hand_to(None, step)

    def lost_by(self, actor: tuple[DeviceId, str]) -> Step | None:
        return next((claim for claim in self.lost if claim.actor == actor), None)

    def _rival(self, step: Step) -> bool:
        return self.holder is not None and self.holder.actor != step.actor and self.holder.time != step.takes

    def _hand_to(self, step: Step | None, by: Step) -> None:
        if self.holder and self.holder.actor != by.actor:
            self.lost.append(self.holder)
        self.holder = step

    def _claim(self, step: Step) -> None:
        self.lost = [claim for claim in self.lost if claim.actor != step.actor]
        if self.holder and self.holder.actor == step.actor:
            self.status = self.status if self.status in ENDED else "active"
        elif self.status in ENDED or self._rival(step):
            self.lost.append(step)
        else:
            self.status = "active"
            self._hand_to(step, step)


def steps_of(fields: Mapping[str, object]) -> dict[str, Step]:
    """Return the readable steps by their fields' names, in the order in which they count."""
    steps = []
    for name, value in fields.items():
        with suppress(msgspec.ValidationError):
            steps += [(msgspec.convert(value, Step), name)] if name.startswith(STEP) else []
    return {name: step for step, name in sorted(steps, key=lambda pair: (pair[0].time, pair[1]))}


def progress_of(fields: Mapping[str, object]) -> Progress:
    progress = Progress()
    for step in steps_of(fields).values():
        progress.apply(step)
    return progress


def step_field() -> str:
    return f"{STEP}{int.from_bytes(os.urandom(6))}"
