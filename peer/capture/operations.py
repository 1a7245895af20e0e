"""`peer sources`: what capture has read in each agent's store."""

import asyncio
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field

from msgspec import Struct

from crdt.store import Store
from peer import agents
from peer.agents.kit.cursor import Cursor
from peer.capture.discovery import AgentStore, Scanner
from peer.capture.service import PROBLEM, Capture
from peer.capture.state import CURSORS, FORGOTTEN, GENERATIONS
from peer.capture.unmasking import Unmasker
from peer.runtime.call import Call
from peer.runtime.machine import Machine
from peer.runtime.operation import Access, Group, operation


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
    machine = call.machine
    capture = machine.service(Capture)
    if machine.writable:
        await capture.on_caller_environment(call.environment)
    reports = await asyncio.to_thread(lambda: _reports(Scanner(capture.stores()), machine))
    absent = sorted(set(agents.names()) - {report.agent for report in reports})
    stopped = [f"{PROBLEM}: {machine.problems[PROBLEM]}"] if PROBLEM in machine.problems else []
    return Sources(reports, absent, stopped + capture.problems())


@dataclass
class _StoreFacts:
    """What is known of one store. The keys are those of its files."""

    cursors: dict[str, Cursor] = field(default_factory=dict)
    stamps: dict[str, set[tuple[int, ...]]] = field(default_factory=dict)  # one for each copy on disk
    sessions: set[str] = field(default_factory=set)
    problems: dict[str, str] = field(default_factory=dict)  # the scanner's, by path


def _reports(scanner: Scanner, machine: Machine) -> list[StoreReport]:
    with closing(Store.open(machine.log_path)) as log:
        cursors = CURSORS.all(log)
        generations = GENERATIONS.all(log)
    unmasker = Unmasker(machine.replica.fingerprints)
    stores: defaultdict[AgentStore, _StoreFacts] = defaultdict(_StoreFacts)
    for key, stored in cursors.items():
        cursor = unmasker.cursor(stored)
        facts = stores[AgentStore(cursor.agent, cursor.store)]
        facts.cursors[key] = cursor
        facts.sessions |= {session for session, number in generations.get(key, {}).items() if number != FORGOTTEN}
    for file in scanner.all_files():
        if stamp := file.stamp():
            stores[AgentStore(file.agent, file.store)].stamps.setdefault(file.key, set()).add(stamp)
    for store, problems in scanner.problems.items():
        stores[store].problems = problems
    return [_report(store, stores[store]) for store in sorted(stores)]


def _report(store: AgentStore, facts: _StoreFacts) -> StoreReport:
    skipped: Counter[str] = Counter()
    problems = {}
    up_to_date = 0
    for key, cursor in facts.cursors.items():
        skipped += Counter(cursor.skipped)
        if cursor.problem and key in facts.stamps:
            problems[cursor.path] = cursor.problem
        if cursor.stamp in facts.stamps.get(key, ()):
            up_to_date += 1
    return StoreReport(
        agent=store.agent,
        title=agents.load(store.agent).title if store.agent in agents.names() else store.agent,
        store=store.folder,
        files=len(facts.stamps),
        sessions=len(facts.sessions),
        waiting=len(facts.stamps) - up_to_date,
        excluded=sum(1 for cursor in facts.cursors.values() if cursor.excluded_by),
        redactions=sum(cursor.redactions for cursor in facts.cursors.values()),
        skipped=dict(skipped.most_common()),
        problems=[Unreadable(path, problem) for path, problem in sorted((problems | facts.problems).items())],
    )
