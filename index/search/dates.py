"""The times that a question names. They are hints: what lies in them gains, and nothing is left out."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

DAY = 86_400_000
MONTHS = "january february march april may june july august september october november december".split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
COUNTS = "zero one two three four five six seven eight nine ten eleven twelve".split()
VAGUE_COUNTS = {"a": 1, "an": 1, "a couple of": 2, "a few": 3}
UNITS = {"day": (1, 1), "week": (7, 3), "month": (30, 7), "year": (365, 45)}  # days, and how far off "ago" may be
# The first and last day meant, counted back from today.
PERIODS = {
    "today": (0, 0),
    "this morning": (0, 0),
    "yesterday": (1, 1),
    "last night": (1, 0),
    "this week": (7, 0),
    "last weekend": (8, 0),
    "past weekend": (8, 0),
    "last week": (14, 0),
    "past week": (8, 0),
    "this month": (31, 0),
    "last month": (60, 0),
    "past month": (31, 0),
}

_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + r"|sept)\b\.?"
_DAY, _YEAR = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b", r"(?P<year>(?:19|20)\d\d)\b"
_IN = r"(?:in|during|of|since|last|this|early|late|mid)[ -]"
CALENDAR = [
    re.compile(rf"\b{pattern}", re.IGNORECASE)
    for pattern in (
        rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)",
        rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?",
        rf"{_MONTH} {_DAY}(?:,? ?{_YEAR})?",
        rf"{_MONTH},? {_YEAR}",
        rf"{_IN}{_MONTH}",
        rf"(?:{_IN}|(?:spring|summer|autumn|fall|winter) ){_YEAR}",
    )
]
AGO = re.compile(rf"\b(\d{{1,3}}|{'|'.join([*COUNTS, *VAGUE_COUNTS])}) ({'|'.join(UNITS)})s? ago\b", re.IGNORECASE)
WEEKDAY = re.compile(rf"\b(?:last|on|past) ({'|'.join(WEEKDAYS)})\b", re.IGNORECASE)
PERIOD = re.compile(rf"\b({'|'.join(PERIODS)})\b", re.IGNORECASE)
YEARS_BACK = 10  # in which a date without a year is looked for


class Span(NamedTuple):
    start: int
    end: int


def _span(first: date, last: date) -> Span:
    start, end = (int(datetime(day.year, day.month, day.day).timestamp() * 1000) for day in (first, last))
    return Span(start, end + DAY)


def _calendar_spans(parts: dict[str, str], today: date) -> Iterator[Span]:
    name = (parts.get("month") or "").lower()
    month = int(name) if name.isdigit() else [one[:3] for one in MONTHS].index(name[:3]) + 1 if name else 0
    for year in [int(parts["year"])] if parts.get("year") else range(today.year - YEARS_BACK, today.year + 1):
        with suppress(ValueError):  # such as 31 February
            if parts.get("day"):
                yield _span(day := date(year, month, int(parts["day"])), day)
            elif month:
                yield _span(date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1]))
            else:
                yield _span(date(year, 1, 1), date(year, 12, 31))


def dates_in(text: str, now: int) -> tuple[list[Span], str]:
    """Return the stretches of time that a text names, and the text without the words that name them."""
    today = datetime.fromtimestamp(min(max(now, 0), 200_000_000_000_000) / 1000).date()
    spans: list[Span] = []

    def back(first: int, last: int) -> str:
        with suppress(ValueError, OverflowError):
            spans.append(_span(today - timedelta(first), today - timedelta(last)))
        return " "

    def on_calendar(match: re.Match[str]) -> str:
        spans.extend(_calendar_spans(match.groupdict(), today))
        return " "

    def ago(match: re.Match[str]) -> str:
        said = match[1].lower()
        count = int(said) if said.isdigit() else VAGUE_COUNTS.get(said) or COUNTS.index(said)
        days, slack = UNITS[match[2].lower()]
        return back(count * days + slack, count * days - slack)

    def on_weekday(match: re.Match[str]) -> str:
        days = (today.weekday() - WEEKDAYS.index(match[1].lower())) % 7 or 7
        return back(days, days)

    for pattern in CALENDAR:
        text = pattern.sub(on_calendar, text)
    text = WEEKDAY.sub(on_weekday, AGO.sub(ago, text))
    return spans, PERIOD.sub(lambda match: back(*PERIODS[match[1].lower()]), text)
