"""What the page needs, and no command prints."""

import re
from collections import Counter
from contextlib import aclosing
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Struct

from crdt.errors import BadArguments
from crdt.messages import BROADCAST
from crdt.sessions import CHUNK
from index.projection import searchable_items
from index.reader import Index
from peer.api.call import Call
from peer.api.operation import Access, Group, Project, described, operation
from peer.devices.names import names_of
from peer.indexing.service import Indexing
from peer.recall.operations import PARTS
from peer.recall.scopes import projects_named
from peer.ui.canvas import Canvas, canvas_of
from peer.ui.reading import Reading, readings
from peer.ui.service import Ui
from peer.web.service import Web

LOOPBACK_ORIGIN = re.compile(r"http://(127\.0\.0\.1|localhost):[0-9]{1,5}")


class Address(Struct):
    url: str
    once: str  # the same page, for one opening


class Key(Struct):
    key: str


class Choices(Struct):
    projects: list[tuple[str, str]]  # ids and labels
    machines: list[str]
    agents: list[str]
    kinds: list[str]
    parts: list[str]


@operation("ui address", Group.HIDDEN, Access.ADMIN)
async def address(call: Call, *, project: Project = None, embed: str | None = None) -> Address:
    """Serve the page, and say where."""
    ui, view, chosen = call.machine.service(Ui), "/#/search", {}
    if embed is not None and not LOOPBACK_ORIGIN.fullmatch(embed := embed.removesuffix("/")):
        raise BadArguments("Only a page on this machine may embed the map.", hint="Give http://127.0.0.1:PORT.")
    if project:
        found = await call.machine.service(Indexing).read(lambda index: projects_named(call, index, project))
        view, chosen = "/#/map", {"project": found[0].id if found else str(call.path(project).resolve())}
    if embed:
        ui.framers.add(embed)
        view = "/embed#/map"
    page, token = await ui.serve() + view, call.machine.service(Web).page_token
    return Address(*(f"{page}?{urlencode(chosen | proof)}" for proof in ({"token": token}, {"ticket": ui.ticket()})))


@operation("ui lease", Group.HIDDEN, Access.ADMIN)
async def lease(call: Call) -> Key:
    """Note that a page is open, and give it the means to come back after a restart."""
    return Key(await call.machine.service(Ui).renew())


def _labelled_projects(index: Index) -> list[tuple[str, str]]:
    """Folders with no remote are separate projects, so one name may come twice. Those also say where they are."""
    known = sorted(index.projects.all, key=lambda one: one.name.casefold())
    uses, labelled = Counter(one.name for one in known), []
    for one in known:
        first = one.evidence[0]
        where = first.remote or f"{index.machines.name(first.author)}:{first.root}"
        labelled.append((one.id, one.name if uses[one.name] == 1 else f"{one.name} ({where})"))
    return labelled


@operation("ui choices", Group.HIDDEN, Access.READ)
async def choices(call: Call) -> Choices:
    """List what a search can be narrowed to."""

    def run(index: Index) -> Choices:
        agents = index.db.execute("SELECT DISTINCT agent FROM sources WHERE agent != '' ORDER BY agent")
        return Choices(
            projects=_labelled_projects(index),
            machines=sorted(set(names_of(call.machine.replica).values())),
            agents=[agent for (agent,) in agents],
            kinds=[CHUNK, BROADCAST, *searchable_items()],
            parts=list(PARTS),
        )

    return await call.machine.service(Indexing).read(run)


@operation("ui read", Group.HIDDEN, Access.ADMIN)
async def read(call: Call, id: str) -> Reading | None:
    """Emit a session, note or message, and then each change to it."""
    async with aclosing(readings(call, id)) as changes:
        async for reading in changes:
            call.emit(reading)
    return None


@operation("ui canvas", Group.HIDDEN, Access.READ)
async def canvas(
    call: Call, *, sessions: Annotated[int, described("how many of each project's latest", ge=0, le=100)] = 4
) -> Canvas:
    """Give the tree of workspaces, projects, sessions, tasks and results."""
    return await canvas_of(call, sessions)
