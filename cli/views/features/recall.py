"""Prints search results, sessions and the outcome of indexing."""

import re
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
from index.core.formatting import without_blank_lines
from peer.memory.results import Found, Hit, Indexed, Origin, Passage, Sessions, Shown, Step

TIERS = {
    "forms": "Matched in other word forms.",
    "close": "No exact match; these are close.",
}
DOUBTFUL_HITS = 2  # that are shown when none is likely to answer the query
SURE = 0.85  # below this confidence, the first hit is wrong nearly half of the time
REMOTE_SCORE = 0.15  # of the first hit's; a hit that is further behind shows only its title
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


def _passage(hit: Hit, passage: Passage) -> Iterator[Line]:
    if passage.request:
        yield "  ", dim(f"asked: {passage.request}")
    text = indented(without_blank_lines(passage.text)).lstrip()
    yield "  ", dim(f"{passage.kind}: " if hit.kind == "session" else ""), *_highlighted(text, hit)


def _highlighted(text: str, hit: Hit) -> Iterator[Span]:
    """Highlight in a passage the words that are highlighted in its hit's snippet."""
    words = sorted({hit.snippet[start:end] for start, end in hit.highlights}, key=len, reverse=True)
    pieces = re.split(f"({'|'.join(map(re.escape, words))})", text, flags=re.IGNORECASE) if words else [text]
    for number, piece in enumerate(pieces):
        yield highlight(piece) if number % 2 else piece


def _hit(hit: Hit, *, is_remote: bool) -> Iterator[Line]:
    yield _heading(hit, hit.event)
    opening = one_line(hit.passages[0].text, 200) if hit.passages else hit.snippet
    has_title = bool(hit.title) and not opening.startswith(hit.title)
    if has_title:
        yield "  ", bold(one_line(hit.title, 80))
    yield from (("  ", warning(mark)) for mark in hit.marks)
    for passage in hit.passages:
        yield from _passage(hit, passage)
    if not hit.passages and not (is_remote and has_title):
        yield list(_snippet(hit))
    yield ""


def _count(result: Found) -> str:
    if result.tier == "relevant":  # its total counts everything that has any of the words
        return f"{counted(len(result.hits), 'match', 'matches')}, by relevance"
    shown = f"{len(result.hits)} of " if result.capped else ""
    return shown + counted(result.total, "match", "matches")


@view
def found(result: Found) -> Iterator[Line]:
    hits = result.hits if result.confident else result.hits[:DOUBTFUL_HITS]
    if not hits:
        yield f"Nothing matches {one_line(result.query)}"
    elif not result.confident:
        yield warning("Nothing in the memory seems to answer this. The closest matches are probably unrelated:")
    elif result.confidence < SURE:
        yield dim("No close match. The answer may not be among these:")
    elif result.tier in TIERS:
        yield dim(TIERS[result.tier])
    for hit in hits:
        yield from _hit(hit, is_remote=result.tier == "relevant" and hit.score < REMOTE_SCORE * hits[0].score)
    if hits and result.confident:
        yield dim(f"{_count(result)}. Read one with `peer show ID`.")
    if result.withheld:
        yield warning(f"The trust policy withheld {counted(result.withheld, 'match', 'matches')}.")


def _clipped(text: str) -> Iterator[Line]:
    lines = text.strip("\n").splitlines()
    if len(lines) > OUTPUT_LINES + 1:
        lines[OUTPUT_LINES // 2 : -OUTPUT_LINES // 2] = [f"… {len(lines) - OUTPUT_LINES:,} more lines in --json"]
    return (dim(f"    {line}") for line in lines)


def _failure(step: Step) -> str:
    if step.exit:
        return f"  exit {step.exit}"
    return "  failed" if step.failed else ""


def _step(step: Step) -> Iterator[Line]:
    outcome = bad(_failure(step))
    rewound = warning("  rewound" if step.rewound else "")
    if step.kind in SPEAKERS:
        when = dotted(step.time and f"{step.time:%Y-%m-%d %H:%M}")
        yield from ("", (bold(SPEAKERS[step.kind]), "  ", when, rewound))
        yield indented(step.text)
    elif step.kind == "command":
        yield accent("  $ "), indented(step.text, "    ").lstrip(), outcome, rewound
    elif step.kind == "output":
        yield from _clipped(step.text)
    elif step.kind in ("read", "edit", "tool"):
        yield accent(f"  {step.kind} "), step.path or one_line(step.text, 200), outcome, rewound
    elif step.kind == "gap":
        yield from ("", warning(step.text))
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
    end = result.offset + len(result.events)
    if end < result.total:
        yield dim(f"\n{counted(result.total - end, 'more event')}: add --offset {end}.")


def session_row(session: Origin, title_width: int) -> list[Span]:
    origin = [session.agent or "", session.project or "", session.machine]
    return [accent(session.id), dim(ago(session.time)), *origin, one_line(session.title, title_width)]


@view
def sessions(result: Sessions) -> Iterator[Line]:
    if not result.sessions:
        yield "No sessions. `peer index` captures those on this disk."
    yield from table(session_row(session, 60) for session in result.sessions)
    if result.total > len(result.sessions):
        yield dim(f"{len(result.sessions)} of {counted(result.total, 'session')}. See more with --limit.")


@view
def indexed(result: Indexed) -> Iterator[Line]:
    yield f"{counted(result.sessions, 'session')} searchable, after {result.seconds:.1f} s."
    if result.skipped:
        yield warning(f"{counted(result.skipped, 'entry', 'entries')} of the log could not be read.")
    yield from map(warning, result.problems)
