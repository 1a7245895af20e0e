"""Rendering the card, the statistics page and the memory page as self-contained files.

Templates escape all that they are given, and a page may run or load only its own script and style.
"""

from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import date, timedelta
from functools import cache
from hashlib import sha256
from importlib.resources import files
from math import ceil, sqrt
from typing import NamedTuple

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from index.core.formatting import counted
from peer.features.stats.results import Stats

WEEKS = 53
SHADES = 4


class Cell(NamedTuple):
    day: date
    prompts: int
    shade: float  # 0 to 1


class Week(NamedTuple):
    month: str  # the name of the month that begins in this week, if any
    cells: list[Cell]


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("peer.features.stats"), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "grouped": "{:,}".format,
        "counted": counted,
        "allowed": lambda text: f"sha256-{b64encode(sha256(text.encode()).digest()).decode()}",
    }
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return environment


def _static_text(*names: str) -> Markup:
    return Markup("".join((files("peer.features.stats") / "templates" / name).read_text("utf-8") for name in names))


def _weeks(stats: Stats) -> list[Week]:
    """Return the year that ends with the last active day."""
    prompts = {date.fromisoformat(activity.name): activity.prompts for activity in stats.days}
    last = min(max(prompts, default=date.today()), date.today())
    mondays = [last - timedelta(last.weekday(), weeks=back) for back in reversed(range(WEEKS))]
    most = max((count for day, count in prompts.items() if mondays[0] <= day <= last), default=0) or 1

    def cell(day: date) -> Cell:
        count = prompts.get(day, 0)
        return Cell(day, count, ceil(SHADES * sqrt(count / most)) / SHADES)

    return [
        Week(
            f"{monday:%b}" if monday.day <= 7 and monday != mondays[-1] else "",
            [cell(day) for number in range(7) if (day := monday + timedelta(number)) <= last],
        )
        for monday in mondays
    ]


def _render_stats(name: str, stats: Stats, **more: object) -> str:
    period = f"{stats.days[0].name} to {stats.days[-1].name}" if stats.days else "No activity yet"
    template = _templates().get_template(name)
    return template.render(stats=stats, weeks=_weeks(stats), period=period, today=date.today(), **more)


def card(stats: Stats) -> str:
    """Return the SVG card. It is meant to be shown to others, so it names no project or machine."""
    return _render_stats("card.svg", stats)


def report(stats: Stats) -> str:
    return _render_stats("stats.html", stats, style=_static_text("base.css", "stats.css"))


def viewer(memories: Iterable[object]) -> Iterator[str]:
    static = {"style": _static_text("base.css", "view.css"), "script": _static_text("view.js")}
    return _templates().get_template("view.html").generate(memories=memories, today=date.today(), **static)
