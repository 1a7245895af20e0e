from collections.abc import Iterator

from cli.output import Line, accent, ago, bad, bold, dim, dotted, good, indented, one_line, table, view, warning
from peer.line.events import Event
from peer.line.operations import Events, Inbox
from peer.line.posting import Sent
from peer.line.task_operations import Tasks
from peer.line.tasks import Act, Task
from peer.line.tools import Told
from peer.line.who import Who


@view
def sent(result: Sent) -> Iterator[Line]:
    where = result.to or result.project or "every project"
    verb = "Already sent" if result.repeated else "Sent"
    yield f"{verb} to {where}{' as a suggested task' if result.task else ''}: ", accent(result.id)


@view
def event(result: Event) -> Iterator[Line]:
    route = " → ".join(filter(None, [result.project or ("anywhere" if result.to else ""), result.to]))
    if result.kind == "tool":
        outcome = bad(f"  exit {result.exit}" if result.exit else "")
        facts = dotted(result.agent, result.machine, route, ago(result.time))
        yield dim(f"{result.action:>12}  "), one_line(result.text, 80), outcome, "  ", facts
        return
    kind = "suggested task" if result.task and result.to else " ".join(filter(None, [result.kind, result.action]))
    machine = f"{result.machine} (revoked)" if result.suspect else result.machine
    yield accent(result.id), "  ", dotted(kind, result.agent, machine, route, ago(result.time))
    if result.title:
        yield bold(indented(result.title))
    if result.text:
        yield indented(one_line(result.text) if result.kind == "asset" else result.text)


@view
def inbox(result: Inbox) -> Iterator[Line]:
    for message in result.messages:
        yield from event(message)
    if result.more or not result.messages:
        yield dim("More are unread: run this again." if result.more else "No unread messages.")


@view
def told(result: Told) -> Iterator[Line]:
    yield result.text


@view
def events(result: Events) -> Iterator[Line]:
    for one in result.events:
        yield from event(one)
    if not result.events:
        yield dim("Nothing has happened on the line.")


@view
def who(result: Who) -> Iterator[Line]:
    yield from table(
        (
            bold(one_line(one.agent or "agent", 20)),
            one_line(one.machine, 30),
            one_line(one.project or "", 30),
            accent(one_line(one.session, 200)[:13]),
            dotted(ago(one.last_active), one.branch, one_line(one.title, 60)),
        )
        for one in result.agents
    )
    if not result.agents:
        yield dim("No agent is at work.")


def _doer(act: Act) -> str:
    return f"{act.agent or 'someone'} on {act.machine}"


def _task_heading(task: Task) -> Line:
    state = {"suggested": warning, "active": good}.get(task.status, dim)(f"{task.status:9}")
    route = " → ".join(filter(None, [task.origin, task.project]))
    facts = dotted(route, task.holder and _doer(task.holder), ago(task.updated))
    return accent(task.id), "  ", state, "  ", bold(one_line(task.title)), "  ", facts


@view
def task(result: Task) -> Iterator[Line]:
    yield _task_heading(result)
    if result.text != result.title:
        yield indented(result.text)
    for claim in result.lost:
        yield warning(f"  The claim of {one_line(_doer(claim))} was lost.")
    for act in sorted([*result.notes, *result.results], key=lambda act: act.time):
        yield "  ", dotted(f"result: {act.outcome}" if act.outcome else "note", _doer(act), ago(act.time))
        yield indented(act.text, "    ")


@view
def tasks(result: Tasks) -> Iterator[Line]:
    yield from map(_task_heading, result.tasks)
    if not result.tasks:
        yield dim("No tasks.")
    elif result.total > len(result.tasks):
        yield dim(f"{len(result.tasks)} of {result.total:,}: raise --limit for more.")
