"""How messages, the feed, live agents and tasks are printed."""

from collections.abc import Iterator

from cli.output import Line, accent, ago, bad, bold, dim, dotted, good, indented, one_line, table, view, warning
from peer.features.messaging.events import FeedEvent
from peer.features.messaging.operations import FeedPage, Inbox
from peer.features.messaging.sending import Sent
from peer.features.messaging.task_operations import Tasks
from peer.features.messaging.task_state import agent_on_machine
from peer.features.messaging.tasks import StepInfo, Task
from peer.features.messaging.tools import ToolText
from peer.features.messaging.who import Who


@view
def sent(result: Sent) -> Iterator[Line]:
    where = result.to or result.project or "every project"
    verb = "Already sent" if result.repeated else "Sent"
    how = " as a suggested task" if result.task else ""
    yield f"{verb} to {where}{how}: ", accent(result.id)


@view
def event(result: FeedEvent) -> Iterator[Line]:
    route = f"{result.project or 'anywhere'} → {result.to}" if result.to else result.project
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
    if result.more:
        yield dim("More are unread: run this again.")
    elif not result.messages:
        yield dim("No unread messages.")


@view
def tool_text(result: ToolText) -> Iterator[Line]:
    yield result.text


@view
def events(result: FeedPage) -> Iterator[Line]:
    for feed_event in result.events:
        yield from event(feed_event)
    if not result.events:
        yield dim("There is no activity yet.")


@view
def who(result: Who) -> Iterator[Line]:
    yield from table(
        (
            bold(one_line(live.agent or "agent", 20)),
            one_line(live.machine, 30),
            one_line(live.project or "", 30),
            accent(one_line(live.session, 200)[:13]),
            dotted(ago(live.last_active), live.branch, one_line(live.title, 60)),
        )
        for live in result.agents
    )
    if not result.agents:
        yield dim("No agent is at work.")


def _actor(step: StepInfo) -> str:
    return agent_on_machine(step.agent, step.machine)


def _task_heading(task: Task) -> Line:
    state = {"suggested": warning, "active": good}.get(task.status, dim)(f"{task.status:9}")
    route = " → ".join(filter(None, [task.origin, task.project]))
    facts = dotted(route, task.holder and _actor(task.holder), ago(task.updated))
    return accent(task.id), "  ", state, "  ", bold(one_line(task.title)), "  ", facts


@view
def task(result: Task) -> Iterator[Line]:
    yield _task_heading(result)
    if result.text != result.title:
        yield indented(result.text)
    for claim in result.lost:
        yield warning(f"  The claim of {one_line(_actor(claim))} was lost.")
    for step in sorted([*result.notes, *result.results], key=lambda step: step.time):
        yield "  ", dotted(f"result: {step.outcome}" if step.outcome else "note", _actor(step), ago(step.time))
        yield indented(step.text, "    ")


@view
def tasks(result: Tasks) -> Iterator[Line]:
    yield from map(_task_heading, result.tasks)
    if not result.tasks:
        yield dim("No tasks.")
    elif result.total > len(result.tasks):
        yield dim(f"{len(result.tasks)} of {result.total:,}: raise --limit for more.")
