import asyncio
from typing import Annotated

from crdt.errors import BadArguments
from index.reader import Index
from peer.api.call import Call
from peer.api.caller_output import destination, written
from peer.api.operation import Access, Group, Project, described, operation
from peer.indexing.service import Indexing
from peer.recall.scopes import Agent, MachineName, Since, scope_of
from peer.router.service import Router
from peer.stats.counting import first_day, stats_of
from peer.stats.results import Recalls, Stats, Viewed
from peer.stats.service import Served, Tally
from peer.steps import in_steps
from peer.times import parse_time

REPORT, HTML = "peer-stats.html", (".html", ".htm")


def _recalls(call: Call, since: str | None) -> Recalls:
    start = parse_time(since) if since else 0
    injected, answered = (call.machine.service(Tally).since(first_day(start), what) for what in Served)
    saved = call.machine.service(Router).savings(start).saved_tokens
    times = injected.times, answered.times
    return Recalls(sum(times), *times, injected.tokens, answered.tokens, saved)


@operation("stats", Group.UPKEEP, Access.READ)
async def stats(
    call: Call,
    file: Annotated[str | None, described(f"where --html writes; by default {REPORT}")] = None,
    *,
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    since: Since = None,
    card: Annotated[str | None, described("write a picture to share, as FILE.svg")] = None,
    html: Annotated[bool, described("write a page")] = False,
) -> Stats:
    """Count your work by agent, machine, project and day, and what Peer has recalled."""
    recalls = _recalls(call, since)

    def count(index: Index) -> Stats:
        return stats_of(index, scope_of(call, index, project, agent, machine, since), recalls)

    if file and not html:
        raise BadArguments(f"{file} is written only with --html.", hint="To search, use `peer search`.")
    result = await call.machine.service(Indexing).read(count)
    if card or html:
        result.files = await _write(call, result, card, (file or REPORT) if html else None)
    return result


async def _write(call: Call, stats: Stats, card: str | None, report: str | None) -> list[str]:
    from peer.exporting.selection import cleaner
    from peer.stats import pages

    wanted = (card, (".svg",), pages.card), (report, HTML, pages.report)
    targets = {destination(call, given, suffixes): page for given, suffixes, page in wanted if given}
    clean = cleaner(call.machine)
    for row in *stats.agents, *stats.machines, *stats.projects:
        row.name = "".join(filter(str.isprintable, clean(row.name)))

    for path, page in targets.items():
        async with written(call, path) as write:
            await write((await asyncio.to_thread(page, stats)).encode())
    return list(map(str, targets))


@operation("view", Group.RECALL, Access.ADMIN)
async def view(
    call: Call,
    file: Annotated[str, described("the file to write")] = "peer-memory.html",
    *,
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    since: Since = None,
) -> Viewed:
    """Write the memory as one searchable HTML file that works offline.

    It is redacted once more, but it is not encrypted, and `peer forget` does not reach it.
    """
    from peer.exporting.selection import selected
    from peer.stats.pages import viewer
    from peer.stats.viewing import Viewing

    path, indexing = destination(call, file, HTML), call.machine.service(Indexing)
    scope = scope_of(call, await indexing.caught_up(call.progress), project, agent, machine, since)
    async with selected(call, scope) as selection:
        viewing = await indexing.read(lambda index: Viewing(index, selection))
        size = 0
        async with written(call, path) as write:
            async for step in in_steps(viewer(viewing.memories())):
                await write(block := "".join(step).encode())
                size += len(block)
                call.progress("Writing", viewing.done, viewing.total)
    sessions = len(selection.sessions)
    return Viewed(str(path), size, sessions, viewing.total - sessions, selection.withheld)
