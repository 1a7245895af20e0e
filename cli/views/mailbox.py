from collections.abc import Iterator

from cli.output import Line, ago, bold, counted, dim, dotted, table, view, warning
from index.wording import byte_size
from peer.mailbox.operations import Exported, Imported, MailboxList, MailboxRemoved, Reader


def _entries(number: int) -> str:
    return counted(number, "entry", "entries")


@view
def exported(result: Exported) -> Iterator[Line]:
    yield f"Wrote {_entries(result.entries)} to {result.path} ({byte_size(result.size)})."
    yield dim(f"Sealed to {', '.join(result.sealed_to)}. `peer forget` cannot reach this file.")


@view
def imported(result: Imported) -> Iterator[Line]:
    yield f"Received {_entries(result.received)} from {result.sender}."
    for reason, count in result.refused.items():
        yield warning(f"Set aside {count:,}: {reason}")


def _standing(member: Reader) -> str:
    if not member.heard:
        return "not heard from here"
    lags = (member.to_send, "it has yet to read"), (member.to_receive, "yet to come")
    backlog = ", ".join(f"{_entries(number)} {words}" for number, words in lags if number)
    return f"{backlog or 'had everything'}, as of {ago(member.heard)}"


@view
def mailboxes(result: MailboxList) -> Iterator[Line]:
    if not result.mailboxes:
        yield "There is no mailbox. Add one with `peer mailbox add`."
    for box in result.mailboxes:
        visited = f"visited {ago(box.last_visit)}" if box.last_visit else "never visited"
        holds = f"{counted(box.bundles, 'bundle')}, {byte_size(box.size)}"
        yield bold(box.location), "  ", dotted(box.endpoint, box.space, holds, visited)
        if box.received or box.sent:
            yield f"  Received {_entries(box.received)}, and left {box.sent:,}."
        if not box.members:
            yield "  No other machine can read it yet. Pair one with `peer pair`."
        yield from table(([member.name, dim(_standing(member))] for member in box.members), "  ")
        if box.damaged:
            yield warning(f"  {counted(box.damaged, 'object')} could not be read whole.")
        if box.error:
            yield warning(f"  {box.error} {box.hint}")


@view
def removed(result: MailboxRemoved) -> Iterator[Line]:
    yield f"This machine no longer uses {result.location}. What lies there was left."
