"""Which agents are at work: those seen through hooks, tools and requests, and those whose transcripts are growing."""

from datetime import datetime

from msgspec import Struct

from crdt.clock import wall_ms
from crdt.keys import DeviceId
from crdt.sessions import CHUNK
from index.core.scope import Scope
from index.core.sources import SUBAGENT
from peer.features.messaging.presence import LIVE_MS, PRECISION_MS, Sighting
from peer.memory.view import View
from peer.runtime.times import local_time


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


def live_agents(view: View, scope: Scope, sightings: list[tuple[DeviceId, Sighting]]) -> Who:
    projects = view.projects
    wanted = None if scope.projects is None else {project.id for project in scope.projects}
    agents = _with_recent_transcripts(view, scope)
    for device, sighting in sightings:
        speaker, place = sighting.speaker, sighting.place
        known = agents.get(speaker.session)
        if sighting.ended:
            if known and known.last_active <= local_time(sighting.time + PRECISION_MS):
                del agents[speaker.session]
        elif known:
            known.last_active = max(known.last_active, local_time(sighting.time))
        elif view.visibility.allows([device]) and (wanted is None or wanted & projects.identity(place, device)):
            agents[speaker.session] = LiveAgent(
                agent=speaker.agent or None,
                session=speaker.session,
                machine=view.machines.name(device),
                project=projects.name_of(place, device),
                branch=None,
                title="",
                last_active=local_time(sighting.time),
            )
    return Who(sorted(agents.values(), key=lambda agent: agent.last_active, reverse=True))


def _with_recent_transcripts(view: View, scope: Scope) -> dict[str, LiveAgent]:
    """Return the agents whose transcripts have just grown, by session."""
    now, projects = wall_ms(), view.projects
    agents = {}
    for source in reversed(view.sources(Scope(scope.projects, kinds=[CHUNK], since=now - LIVE_MS))):
        if source.relation != SUBAGENT and source.ended < now + LIVE_MS:
            project = projects.at(source.place)
            agents[source.session] = LiveAgent(
                agent=source.agent,
                session=source.session,
                machine=view.machines.name(source.author),
                project=project.name if project else None,
                branch=source.branch or None,
                title=source.title,
                last_active=local_time(source.ended),
            )
    return agents
