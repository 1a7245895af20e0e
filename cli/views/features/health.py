"""How `peer doctor`, `log`, `start`, `status` and `verify` print their results."""

from collections import Counter
from collections.abc import Iterator

from cli.output import Line, accent, ago, bad, bold, counted, dim, dotted, good, one_line, table, view, warning
from cli.views.sync import peer_lines
from peer.features.health.results import Diagnosis, LogListing, Started, Status
from peer.memory.integrity.losses import Loss
from peer.memory.integrity.verification import Verified


@view
def diagnosis(result: Diagnosis) -> Iterator[Line]:
    findings = [finding for section in result.sections for finding in section.findings]
    subject_width = max(len(one_line(finding.subject, 32)) for finding in findings) + 2
    state_width = max(len(finding.state) for finding in findings) + 2
    for section in result.sections:
        yield bold(section.heading)
        for finding in section.findings:
            facts = one_line(finding.detail, 400), f"last {ago(finding.last)}" if finding.last else ""
            detail = " · ".join(filter(None, facts))
            padded = finding.state.ljust(state_width) if detail else finding.state
            state = bad(padded) if finding.fix else good(padded)
            yield "  ", one_line(finding.subject, 32).ljust(subject_width), state, dim(detail)
            if finding.fix:
                yield " " * (subject_width + 2), accent(finding.fix)
    yield ""
    yield f"{counted(result.problems, 'problem')} found." if result.problems else "No problem found."


@view
def log_listing(result: LogListing) -> Iterator[Line]:
    yield from table(
        [
            dim(entry.hash[:8]),
            entry.kind,
            accent(entry.id),
            f"{entry.machine} #{entry.sequence}",
            dotted(entry.space, ago(entry.time)),
            warning("" if entry.body == "held" else entry.body),
        ]
        for entry in result.entries
    )
    yield dim(f"{result.held:,} entries held, {result.owed:,} still to come, {result.erased:,} erased.")


@view
def started(result: Started) -> Iterator[Line]:
    yield f"The background peer is running (process {result.pid})."


@view
def status(result: Status) -> Iterator[Line]:
    listening = result.listen and f"listening on {result.listen}"
    yield bold(result.name), "  ", dotted(result.device[:12], counted(result.sessions, "session"), listening)
    yield from peer_lines(result.peers)
    yield from map(warning, result.problems)


@view
def verified(result: Verified) -> Iterator[Line]:
    entries = counted(result.entries, "entry", "entries")
    bodies = counted(result.bodies, "body", "bodies")
    yield f"Checked {entries} in {counted(result.chains, 'chain')}, {bodies} and the index."
    if result.salvaged:
        yield "The log's file was damaged. All that could be read is in a new one."
    if result.fetched:
        yield f"Fetched from other machines: {_amounts(result.fetched)}."
    if result.read_again:
        yield f"Read again from transcripts: {_amounts(result.read_again)}."
    if result.repaired:
        yield f"Repaired {counted(result.repaired, 'fault')} in the log."
    if result.index:
        yield f"The index was built anew: {'; '.join(result.index)}."
    if result.damaged:
        yield from _still_damaged(result)
    elif result.salvaged or result.fetched or result.read_again:
        yield "Nothing is missing."
    elif not (result.repaired or result.index):
        yield "Nothing is damaged."
    if result.new_key:
        yield warning("This machine has a new key, so it has left its other machines and spaces. Pair it again.")
    if result.rules_lost:
        yield warning("A rule for spaces may be lost, so all that is new stays on this machine.")
        yield "Check `peer space`, assign again what is missing, then run `peer verify --accept-loss`."
    if result.salvaged and not result.kept_aside:
        yield dim("The damaged file has been deleted, because it held text that is now erased.")
    for path in result.kept_aside:
        yield dim(f"The damaged file is kept as {path}, until you delete it or something is forgotten.")
    if result.owed:
        yield dim(f"Yet to arrive from other machines: {counted(result.owed, 'body', 'bodies')}.")
    if result.unreadable and not result.damaged:
        yield dim(f"Sound, but unreadable to this version of Peer: {counted(result.unreadable, 'body', 'bodies')}.")


def _still_damaged(result: Verified) -> Iterator[Line]:
    missing = f" Missing: {_amounts(result.lost)}." if result.lost else ""
    yield warning(f"Still damaged: {counted(result.damaged, 'entry', 'entries')}.{missing}")
    yield from (_loss_line(loss) for loss in result.lost if loss.id)
    if any(loss.kind == "note" and loss.title for loss in result.lost):
        yield "`peer verify --json` shows the whole text of these notes, which the index still had."
    if result.waiting_for:
        yield f"Run this again when {' or '.join(result.waiting_for)} is on. Until then, no new machine can catch up."
    elif result.lost_for_good:
        yield "No other machine has had a copy. `peer verify --accept-loss` stops listing what is missing."
        return
    else:
        yield "No machine in reach has a sound copy. Run this again when another is on, or import its bundle."
    yield "If there is no other copy, `peer verify --accept-loss` stops waiting for one."


def left_out(losses: list[Loss]) -> str:
    """Return what `peer export` says after it has read a damaged log."""
    outcome = f"Left out: {_amounts(losses)}." if losses else "Nothing is left out."
    named = [_loss_line(loss) for loss in losses if loss.id]
    return "\n".join([f"The log is damaged. {outcome}", *named, "Run `peer verify` to repair it.", ""])


def _amounts(losses: list[Loss]) -> str:
    kinds = Counter(loss.kind or "other item" for loss in losses if loss.id)
    amounts = [counted(count, kind) for kind, count in kinds.items()]
    if unknown := sum(loss.entries for loss in losses if not loss.id):
        amounts.append(f"{counted(unknown, 'entry', 'entries')} of unknown content")
    return ", ".join(amounts)


def _loss_line(loss: Loss) -> str:
    extent = "part of " if loss.partly else ""
    return f"  {extent}{loss.kind or 'item'} {loss.id}  {one_line(loss.title, 80)}".rstrip()
