import asyncio
from collections import Counter
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from crdt.store import Store
from peer import agents
from peer.agents.kit.cursor import Cursor
from peer.api.call import Call
from peer.api.operation import Access, Group, operation
from peer.capture import state
from peer.capture.finding import AgentStore, Survey
from peer.capture.service import PROBLEM, Capture


class Unreadable(Struct):
    path: str
    problem: str


class StoreReport(Struct):
    agent: str
    title: str
    store: str
    files: int  # on disk now
    sessions: int  # captured, also from files that have gone since
    waiting: int  # files with something that is not read yet
    excluded: int  # files of which an exclusion withheld something
    redactions: int
    skipped: dict[str, int]  # records, by reason
    problems: list[Unreadable]


class Sources(Struct):
    stores: list[StoreReport]
    absent: list[str]  # agents of which nothing was found
    problems: list[str]


@operation("sources", Group.AGENTS, Access.READ)
async def sources(call: Call) -> Sources:
    """List the agents' stores on this machine, with what was captured, skipped and redacted in each."""
    machine, capture = call.machine, call.machine.service(Capture)
    if machine.writable:
        await capture.notice(call.environment)
    reports = await asyncio.to_thread(lambda: _reports(Survey(capture.stores()), machine.log_path))
    absent = sorted(set(agents.names()) - {report.agent for report in reports})
    stopped = [f"{PROBLEM}: {machine.problems[PROBLEM]}"] if PROBLEM in machine.problems else []
    return Sources(reports, absent, stopped + capture.problems())


def _reports(survey: Survey, log: Path) -> list[StoreReport]:
    with closing(Store.open(log)) as store:
        cursors, sessions = store.locals(state.CURSORS, Cursor), store.locals(state.GENERATIONS, dict[str, int])
    read: dict[AgentStore, dict[str, Cursor]] = {}
    for key, cursor in cursors.items():
        read.setdefault(AgentStore(cursor.agent, cursor.store), {})[key] = cursor
    on_disk: dict[AgentStore, dict[str, set[tuple[int, ...]]]] = {}
    for found in survey.everything():
        if stamp := found.stamp():
            on_disk.setdefault(AgentStore(found.agent, found.store), {}).setdefault(found.key, set()).add(stamp)
    reports = []
    for where in sorted({*read, *on_disk, *survey.problems}):
        own, files = read.get(where, {}), on_disk.get(where, {})
        problems = {cursor.path: cursor.problem for key, cursor in own.items() if cursor.problem and key in files}
        report = StoreReport(
            agent=where.agent,
            title=agents.load(where.agent).title if where.agent in agents.names() else where.agent,
            store=where.folder,
            files=len(files),
            sessions=len({session for key in own for session, kept in sessions.get(key, {}).items() if kept >= 0}),
            waiting=sum(key not in own or own[key].stamp not in stamps for key, stamps in files.items()),
            excluded=sum(bool(cursor.excluded_by) for cursor in own.values()),
            redactions=sum(cursor.redactions for cursor in own.values()),
            skipped=dict(sum((Counter(cursor.skipped) for cursor in own.values()), Counter()).most_common()),
            problems=[Unreadable(*one) for one in sorted((problems | survey.problems.get(where, {})).items())],
        )
        reports.append(report)
    return reports
