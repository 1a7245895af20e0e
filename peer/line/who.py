"""Who is at work: those whom hooks, tools and requests show, and those whose transcripts are growing."""

from datetime import datetime

from msgspec import Struct

from crdt.keys import DeviceId
from crdt.log import wall_ms
from crdt.sessions import CHUNK
from index.reader import Index
from index.scope import Scope
from index.sources import SUBAGENT, Source
from peer.line.presence import LIVE_MS, PRECISION_MS, Sighting
from peer.times import moment


class LiveAgent(Struct):
    agent: str | None
    session: str
    machine: str
    project: str | None
    branch: str | None
    title: str
    last_active: datetime


class Who(Struct):
    agents: list[LiveAgent]


def live_agents(index: Index, scope: Scope, sightings: list[tuple[DeviceId, Sighting]]) -> Who:
    projects, machines = index.projects, index.machines
    wanted = None if scope.projects is None else {project.id for project in scope.projects}
    recent = index.sources(Scope(scope.projects, kinds=[CHUNK], since=wall_ms() - LIVE_MS, visibility=scope.visibility))
    found: dict[str, LiveAgent] = {}
    for source in reversed(recent):
        if source.relation != SUBAGENT and source.ended < wall_ms() + LIVE_MS:
            project = projects.at(source.place)
            found[source.session] = LiveAgent(
                agent=source.agent,
                session=source.session,
                machine=machines.name(source.author),
                project=project.name if project else None,
                branch=source.branch or None,
                title=source.title,
                last_active=moment(source.ended),
            )
    for device, seen in sightings:
        speaker = seen.speaker
        known = found.get(speaker.session)
        if seen.ended:
            if known and known.last_active <= moment(seen.time + PRECISION_MS):
                del found[speaker.session]
        elif known:
            known.last_active = max(known.last_active, moment(seen.time))
        elif scope.visibility.allows(Source(0, 0, b"", CHUNK, b"", device)) and (
            wanted is None or wanted & projects.identity(seen.place, device)
        ):
            name, machine = projects.name_of(seen.place, device), machines.name(device)
            found[speaker.session] = LiveAgent(
                speaker.agent or None, speaker.session, machine, name, None, "", moment(seen.time)
            )
    return Who(sorted(found.values(), key=lambda one: one.last_active, reverse=True))
