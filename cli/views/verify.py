from collections.abc import Iterator

from cli.output import Line, counted, dim, view, warning
from peer.verify.operations import Verified


@view
def verified(result: Verified) -> Iterator[Line]:
    entries, bodies = counted(result.entries, "entry", "entries"), counted(result.bodies, "body", "bodies")
    yield f"Checked {entries} in {counted(result.chains, 'chain')}, {bodies} and the index."
    if result.repaired:
        yield f"Repaired {counted(result.repaired, 'fault')} in the log."
    if result.index:
        yield f"The index was built anew: {'; '.join(result.index)}."
    if result.damaged:
        yield warning(f"Still damaged: {counted(result.damaged, 'entry', 'entries')}.")
        yield "No machine in reach has a sound copy. Run this again when another is on, or import its bundle."
    if not (result.repaired or result.index or result.damaged):
        yield "Nothing is damaged."
    if result.owed:
        yield dim(f"Yet to arrive from other machines: {counted(result.owed, 'body', 'bodies')}.")
    if result.unreadable and not result.damaged:
        yield dim(f"Sound, but unreadable to this version of Peer: {counted(result.unreadable, 'body', 'bodies')}.")
