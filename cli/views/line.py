from collections.abc import Iterator

from cli.output import Line, accent, ago, bold, dim, dotted, indented, view
from peer.line.events import Event
from peer.line.operations import Inbox
from peer.line.posting import Sent
from peer.line.tools import Told


@view
def sent(result: Sent) -> Iterator[Line]:
    where = result.to or result.project or "every project"
    verb = "Already sent" if result.repeated else "Sent"
    yield f"{verb} to {where}{' as a suggested task' if result.task else ''}: ", accent(result.id)


@view
def event(result: Event) -> Iterator[Line]:
    route = " → ".join(filter(None, [result.project or ("anywhere" if result.to else ""), result.to]))
    kind = "suggested task" if result.task and result.to else " ".join(filter(None, [result.kind, result.action]))
    machine = f"{result.machine} (revoked)" if result.suspect else result.machine
    yield accent(result.id), "  ", dotted(kind, result.agent, machine, route, ago(result.time))
    if result.title:
        yield bold(indented(result.title))
    if result.text:
        yield indented(result.text)


@view
def inbox(result: Inbox) -> Iterator[Line]:
    for message in result.messages:
        yield from event(message)
    if result.more or not result.messages:
        yield dim("More are unread: run this again." if result.more else "No unread messages.")


@view
def told(result: Told) -> Iterator[Line]:
    yield result.text
