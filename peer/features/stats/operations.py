"""`peer stats` and `peer view`."""

import asyncio
from typing import Annotated

from crdt.errors import BadArguments
from peer.features.digests.service import Digests
from peer.features.stats.counting import first_day, stats_of
from peer.features.stats.results import Recalls, Stats, Viewed
from peer.memory.redaction.cleaner import Cleaner
from peer.memory.uses import RecallCounts, Served
from peer.memory.view import Agent, MachineName, Memory, Since, View
from peer.runtime.call import Call
from peer.runtime.caller_files import writing
from peer.runtime.operation import Access, Group, Project, described, operation
from peer.runtime.steps import in_steps
from peer.runtime.times import parse_time

REPORT = "peer-stats.html"
HTML = ".html", ".htm"


def _recalls(call: Call, since: str | None) -> Recalls:
    start = parse_time(since) if since else 0
    injected, answered = (call.machine.service(RecallCounts).since(first_day(start), how) for how in Served)
    saved = call.machine.service(Digests).savings(start).saved_tokens
    times = injected.times, answered.times
    return Recalls(sum(times), *times, injected.tokens, answered.tokens, saved)


@operation("stats", Group.UPKEEP, Access.READ, for_agents=True)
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

    def count(view: View) -> Stats:
        return stats_of(view, view.scope(project, agent, machine, since), recalls)

    if file and not html:
        raise BadArguments(f"{file} is written only with --html.", hint="To search, use `peer search`.")
    result = await Memory(call).read(count)
    if card or html:
        result.files = await _write(call, result, card, (file or REPORT) if html else None)
    return result


async def _write(call: Call, stats: Stats, card: str | None, report: str | None) -> list[str]:
    from peer.features.stats import pages

    wanted = (card, (".svg",), pages.card), (report, HTML, pages.report)
    targets = {call.output_path(given, suffixes): page for given, suffixes, page in wanted if given}
    clean = Cleaner.of(call.machine)
    for row in *stats.agents, *stats.machines, *stats.projects:
        row.name = "".join(filter(str.isprintable, clean(row.name)))

    for path, page in targets.items():
        async with writing(call.file(), path) as write:
            await write((await asyncio.to_thread(page, stats)).encode())
    return list(map(str, targets))


@operation("view", Group.RECALL, Access.ADMIN)
async def view_page(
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
    from peer.features.stats.memory_page import MemoryPage
    from peer.features.stats.pages import viewer

    path = call.output_path(file, HTML)
    memory = Memory(call)
    await memory.caught_up()
    clean = Cleaner.of(call.machine)
    page = await memory.read(lambda view: MemoryPage(view, view.scope(project, agent, machine, since), clean))
    size = 0
    async with writing(call.file(), path) as write:
        async for step in in_steps(viewer(page.memories())):
            block = "".join(step).encode()
            await write(block)
            size += len(block)
            call.progress("Writing", page.done, page.total)
    sessions = len(page.selection.sessions)
    return Viewed(str(path), size, sessions, page.total - sessions, page.selection.withheld)
