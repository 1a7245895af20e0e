"""The operations that only the web page uses."""

import re
from contextlib import aclosing, suppress
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Struct

from crdt.errors import BadArguments
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK
from index.projections.registry import SEARCHABLE
from peer.features.projects.operations import projects as list_projects
from peer.features.recall.operations import PARTS
from peer.interfaces.rest.tokens import Tokens
from peer.interfaces.webui.canvas import Canvas, canvas_of
from peer.interfaces.webui.reading import Reading, readings
from peer.interfaces.webui.service import WebUi
from peer.memory.view import Memory, View
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, Project, described, operation

LOOPBACK_ORIGIN = re.compile(r"http://(127\.0\.0\.1|localhost):[0-9]{1,5}")


class PageAddress(Struct):
    url: str
    redirect: str | None = None  # a private file that leads to the same page, once


class LeaseKey(Struct):
    key: str
    project: str | None  # to send with the proof


class SearchChoices(Struct):
    projects: list[tuple[str, str]]  # ids and labels
    machines: list[str]
    agents: list[str]
    kinds: list[str]
    parts: list[str]


@operation("ui address", Group.HIDDEN, Access.ADMIN)
async def address(
    call: Call, *, project: Project = None, embed: str | None = None, redirect: bool = False
) -> PageAddress:
    """Serve the page, and give its address. With `redirect`, also write a file from which a browser gets there."""
    ui = call.machine.service(WebUi)
    tokens = call.machine.service(Tokens)
    if embed is not None:
        origin = embed.removesuffix("/")
        if not LOOPBACK_ORIGIN.fullmatch(origin):
            raise BadArguments("Only a page on this machine may embed the map.", hint="Give http://127.0.0.1:PORT.")
        shown = await _map_project(call, project)
        ui.frame_ancestors.add(origin)
        return PageAddress(
            f"{await ui.serve()}/embed#/map?{urlencode({'project': shown, 'token': tokens.for_map(shown)})}"
        )
    query = {"project": await _map_project(call, project)} if project else {}
    page = await ui.serve() + ("/#/map" if project else "/#/search")
    result = PageAddress(f"{page}?{urlencode(query | {'token': tokens.page})}")
    if redirect:
        with suppress(OSError):  # the address can still be pasted
            result.redirect = str(ui.redirect_to(page, query))
    return result


async def _map_project(call: Call, name: str | None) -> str:
    """Return the id of the named project, or else of the latest. A folder that has no project yet stands for itself."""
    if name:
        ids = await Memory(call).read(lambda view: [project.id for project in view.projects_named(name)])
    else:
        ids = [project.id for project in (await list_projects(call)).projects]
    return ids[0] if ids else str(call.path(name or ".").resolve())


@operation("ui lease", Group.HIDDEN, Access.ADMIN)
async def lease(call: Call, *, project: Annotated[str | None, described("an embedded map's")] = None) -> LeaseKey:
    """Record that a page is open, and give it the key with which it logs in again after a restart."""
    return LeaseKey(await call.machine.service(WebUi).renew(project), project)


def _labelled_projects(view: View) -> list[tuple[str, str]]:
    """Return each project's id and label. Where two projects share a name, the labels also say where they are."""
    projects = sorted(view.projects.all, key=lambda project: project.name.casefold())
    return [(project.id, project.label) for project in projects]


@operation("ui choices", Group.HIDDEN, Access.READ)
async def choices(call: Call) -> SearchChoices:
    """List what a search can be narrowed to."""

    def run(view: View) -> SearchChoices:
        return SearchChoices(
            projects=_labelled_projects(view),
            machines=sorted(set(view.machines.names.values())),
            agents=view.agents(),
            kinds=[CHUNK, BROADCAST, *SEARCHABLE],
            parts=list(PARTS),
        )

    return await Memory(call).read(run)


@operation("ui read", Group.HIDDEN, Access.ADMIN)
async def read(call: Call, id: str) -> Reading | None:
    """Emit a session, note or message, and then each change to it."""
    async with aclosing(readings(call, id)) as updates:
        async for reading in updates:
            call.emit(reading)
    return None


@operation("ui canvas", Group.HIDDEN, Access.READ)
async def canvas(
    call: Call, *, sessions: Annotated[int, described("how many of each project's latest", ge=0, le=100)] = 4
) -> Canvas:
    """Give the tree of workspaces, projects, sessions, tasks and results."""
    return await canvas_of(call, sessions)
