"""How the results of `peer stats` and `peer view` are printed."""

from collections.abc import Iterator
from datetime import date, timedelta
from math import ceil

from cli.output import Line, Span, accent, bold, counted, dim, dotted, one_line, table, view, warning
from index.core.formatting import byte_size
from peer.features.stats.results import Activity, Recalls, Stats, Viewed

ROWS = 8
BAR = 20  # characters of the longest bar
DAYS = 60
LEVELS = "·▁▂▃▄▅▆▇█"


def _rows(heading: str, listed: list[Activity]) -> Iterator[list[Span]]:
    if listed:
        yield [""] * 6
        yield [bold(heading), *(dim(f"{name:>8}") for name in ("sessions", "prompts", "commands", "edits")), ""]
    for activity in listed[:ROWS]:
        figures = (
            f"{number:8,}" for number in (activity.sessions, activity.prompts, activity.commands, activity.edits)
        )
        yield [
            one_line(activity.name, 24),
            *figures,
            accent("▇" * ceil(BAR * activity.sessions / (listed[0].sessions or 1))),
        ]
    if len(listed) > ROWS:
        yield [dim(f"and {len(listed) - ROWS:,} more"), *[""] * 5]


def _days(days: list[Activity]) -> Iterator[Line]:
    prompts = {activity.name: activity.prompts for activity in days}
    last = min(date.fromisoformat(days[-1].name), date.today())
    shown = [last - timedelta(back) for back in reversed(range(DAYS))]
    counts = [prompts.get(str(day), 0) for day in shown]
    yield ""
    yield bold("Prompts a day"), "  ", dim(f"{shown[0]} to {last}, at most {max(counts):,}")
    yield accent("".join(LEVELS[ceil((len(LEVELS) - 1) * count / (max(counts) or 1))] for count in counts))


def _recalls(recalls: Recalls) -> Iterator[Line]:
    yield bold(f"{counted(recalls.served, 'recall')} served on this machine")
    if recalls.injections:
        yield f"  {recalls.injections:,} by hooks, which injected about {counted(recalls.tokens_injected, 'token')}"
    if recalls.answers:
        yield f"  {recalls.answers:,} to agents that asked, in about {counted(recalls.tokens_answered, 'token')}"
    if recalls.tokens_saved:
        verb = "saved" if recalls.tokens_saved > 0 else "cost"
        yield f"  The output router {verb} about {counted(abs(recalls.tokens_saved), 'token')}"


@view
def stats(result: Stats) -> Iterator[Line]:
    if result.files:
        yield from (f"Wrote {path}" for path in result.files)
        return
    amounts = (result.prompts, "prompt"), (result.commands, "command"), (result.edits, "edit"), (result.notes, "note")
    facts = dotted(*(counted(*amount) for amount in amounts), result.since and f"since {result.since}")
    yield bold(counted(result.sessions, "session")), "  ", facts
    groups = ("Agents", result.agents), ("Machines", result.machines), ("Projects", result.projects)
    yield from table(row for group in groups for row in _rows(*group))
    if result.days:
        yield from _days(result.days)
    yield ""
    yield from _recalls(result.recalls)
    if result.withheld:
        yield warning(f"The trust policy withheld {counted(result.withheld, 'session')}.")


@view
def viewed(result: Viewed) -> Iterator[Line]:
    others = result.others and f"{result.others:,} notes, tasks and messages"
    yield f"Wrote {result.path}  ", dotted(counted(result.sessions, "session"), others, byte_size(result.bytes))
    if result.withheld:
        yield warning(f"The trust policy withheld {result.withheld:,} more.")
