from collections.abc import Iterator

from cli.output import (
    Line,
    Span,
    accent,
    ago,
    bad,
    bold,
    counted,
    dim,
    dotted,
    highlight,
    indented,
    one_line,
    table,
    view,
    warning,
)
from peer.recall.results import Found, Hit, Indexed, Origin, Sessions, Shown, Step

TIERS = {
    "forms": "Matched in other word forms.",
    "close": "No exact match; these are close.",
}
OUTPUT_LINES = 12
SPEAKERS = {"prompt": "You", "reply": "Agent", "compaction": "Summary"}


def _heading(origin: Origin, event: str | None = None) -> Line:
    kind = origin.relation or (origin.kind != "session" and origin.kind)
    return (
        accent(origin.id),
        dim(f":{event}" if event else ""),
        "  ",
        dotted(kind, origin.agent, origin.where, origin.machine, ago(origin.time)),
    )


def _snippet(hit: Hit) -> Iterator[Span]:
    yield "  "
    if hit.kind == "session":
        yield dim(f"{hit.matched}: ")
    at = 0
    for start, end in hit.highlights:
        yield from (hit.snippet[at:start], highlight(hit.snippet[start:end]))
        at = end
    yield hit.snippet[at:]


@view
def found(result: Found) -> Iterator[Line]:
    if result.tier in TIERS:
        yield dim(TIERS[result.tier])
    for hit in result.hits:
        yield _heading(hit, hit.event)
        if hit.title and not hit.snippet.startswith(hit.title):
            yield "  ", bold(one_line(hit.title, 80))
        yield from (("  ", warning(mark)) for mark in hit.marks)
        yield list(_snippet(hit))
        yield ""
    if not result.hits:
        yield f"Nothing matches {one_line(result.query)}"
    else:
        shown = f"{len(result.hits)} of " if result.capped else ""
        loosely = ", by relevance" if result.tier == "relevant" else ""
        yield dim(f"{shown}{counted(result.total, 'match', 'matches')}{loosely}. Read one with `peer show ID`.")
    if result.withheld:
        yield warning(f"The trust policy withheld {counted(result.withheld, 'match', 'matches')}.")


def _clipped(text: str) -> Iterator[Line]:
    lines = text.strip("\n").splitlines()
    if len(lines) > OUTPUT_LINES + 1:
        lines[OUTPUT_LINES // 2 : -OUTPUT_LINES // 2] = [f"… {len(lines) - OUTPUT_LINES:,} more lines in --json"]
    return (dim(f"    {line}") for line in lines)


def _step(step: Step) -> Iterator[Line]:
    outcome = bad(f"  exit {step.exit}" if step.exit else "  failed" if step.failed else "")
    if step.kind in SPEAKERS:
        yield from ("", (bold(SPEAKERS[step.kind]), "  ", dotted(step.time and f"{step.time:%Y-%m-%d %H:%M}")))
        yield indented(step.text)
    elif step.kind == "command":
        yield accent("  $ "), indented(step.text, "    ").lstrip(), outcome
    elif step.kind == "output":
        yield from _clipped(step.text)
    elif step.kind in ("read", "edit", "tool"):
        yield accent(f"  {step.kind} "), step.path or one_line(step.text, 200), outcome
    else:
        yield step.text


@view
def shown(result: Shown) -> Iterator[Line]:
    yield _heading(result)
    if result.title:
        yield bold(result.title)
    yield from map(warning, result.marks)
    for step in result.events:
        yield from _step(step)
    if (end := result.offset + len(result.events)) < result.total:
        yield dim(f"\n{counted(result.total - end, 'more event')}: add --offset {end}.")


@view
def sessions(result: Sessions) -> Iterator[Line]:
    if not result.sessions:
        yield "No sessions. `peer index` takes in those on this disk."
    yield from table(
        (accent(one.id), dim(ago(one.time)), one.agent or "", one.project or "", one.machine, one_line(one.title, 60))
        for one in result.sessions
    )
    if result.total > len(result.sessions):
        yield dim(f"{len(result.sessions)} of {counted(result.total, 'session')}. See more with --limit.")


@view
def indexed(result: Indexed) -> Iterator[Line]:
    yield f"{counted(result.sessions, 'session')} searchable, after {result.seconds:.1f} s."
    if result.skipped:
        yield warning(f"{counted(result.skipped, 'entry', 'entries')} of the log could not be read.")
    yield from map(warning, result.problems)
