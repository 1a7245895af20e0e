from index.reader import Index
from peer.api.call import Call
from peer.api.operation import Access, Group, Project, operation
from peer.indexing.service import Indexing
from peer.recall.scopes import Agent, MachineName, Since, scope_of
from peer.router.service import Router
from peer.stats.counting import first_day, stats_of
from peer.stats.results import Recalls, Stats
from peer.stats.service import Served, Tally
from peer.times import parse_time


def _recalls(call: Call, since: str | None) -> Recalls:
    start = parse_time(since) if since else 0
    injected, answered = (call.machine.service(Tally).since(first_day(start), what) for what in Served)
    saved = call.machine.service(Router).savings(start).saved_tokens
    times = injected.times, answered.times
    return Recalls(sum(times), *times, injected.tokens, answered.tokens, saved)


@operation("stats", Group.UPKEEP, Access.READ)
async def stats(
    call: Call,
    *,
    project: Project = None,
    agent: Agent = None,
    machine: MachineName = None,
    since: Since = None,
) -> Stats:
    """Count your work by agent, machine, project and day, and what Peer has recalled."""
    recalls = _recalls(call, since)

    def count(index: Index) -> Stats:
        return stats_of(index, scope_of(call, index, project, agent, machine, since), recalls)

    return await call.machine.service(Indexing).read(count)
