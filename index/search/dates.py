"""Reads the dates that a question names. They are hints: what happened then ranks higher, and nothing is left out.

Many of these words and numbers usually mean something else, so each is a date only where its neighbours agree.
"""

import calendar
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import NamedTuple

from index.core.tokenizer import STOP_WORDS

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

YEARS_BACK = 10  # in which a date without a year is looked for, and in which a bare number may be a year

AMBIGUOUS_MONTHS = frozenset("may march august jan mar sep oct dec".split())  # also verbs, names or terms of code
PREPOSITIONS = frozenset("on in during since from until till before after by around last early late mid".split())
# What can follow the month of May, and not the verb.
AFTER_MAY = (STOP_WORDS | {"regarding", "last"}) - set("be have do not or also just only very then now further".split())
MEASURES = frozenset("s ms ns sec min h b kb mb gb tb kib mib gib bit byte px pt hz mhz x k percent".split())

_MONTH = "(?P<month>" + "|".join(f"{name[:3]}(?:{name[3:]})?" for name in MONTHS) + "|sept)"
_DAY = r"(?P<day>\d{1,2})(?P<ordinal>st|nd|rd|th)?"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_PART = "(?:end|start|beginning|middle|half|quarter|week|month|rest|spring|summer|autumn|fall|winter)"
_IN = rf"(?:in|during|since|early|late|mid|{_PART} of)[ -]"


def _phrase(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that is no part of a path, version, flag, call or longer number.

    Its letters and digits are ASCII: otherwise a dotless i would match, and name no weekday.
    """
    return re.compile(rf"(?<![\w./\\:=#$@-])(?:{pattern})(?![\w%(=]|[./:-]\w|,\d{{3}}\b)", re.IGNORECASE | re.ASCII)


ISO_DATE = _phrase(rf"{_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)(?:T[\d:.]+Z?)?")
DAY_MONTH_YEAR = _phrase(rf"{_DAY} (?:of )?{_MONTH}\.?,? ?{_YEAR}")
MONTH_DAY_YEAR = _phrase(rf"{_MONTH}\.? {_DAY}(?:, ?| ){_YEAR}")
DAY_MONTH = _phrase(rf"{_DAY} (?:of )?{_MONTH}")
MONTH_DAY = _phrase(rf"{_MONTH}\.? {_DAY}")
MONTH_YEAR = _phrase(rf"{_MONTH}(?:[.,]| of)? {_YEAR}")
MONTH = _phrase(rf"(?:{_IN}|last |(?P<weak>this|of) ){_MONTH}")
YEAR = _phrase(rf"(?:{_IN}|(?:spring|summer|autumn|fall|winter) ){_YEAR}")
AGO = _phrase(rf"(\d{{1,3}}|{'|'.join([*COUNTS, *VAGUE_COUNTS])}) ({'|'.join(UNITS)})s? ago")
WEEKDAY = _phrase(rf"(?:last|on|past) ({'|'.join(WEEKDAYS)})")
PERIOD = _phrase("|".join(PERIODS))
LITERAL = re.compile(r'`[^`]*`|"[^"]*"|“[^“”]*”')
NEXT_WORD = re.compile(r" +([A-Za-z]+)")

Match = re.Match[str]


class TimeRange(NamedTuple):
    """A stretch of time, in milliseconds."""

    start: int
    end: int


def _days(first: date, last: date) -> TimeRange:
    """Return the time from the start of one day to the end of another, in the local time zone."""
    start, end = (int(datetime(day.year, day.month, day.day).timestamp() * 1000) for day in (first, last))
    return TimeRange(start, end + DAY)


def _month_number(text: str) -> int:
    if text.isdigit():
        return int(text)
    return [name[:3] for name in MONTHS].index(text[:3].lower()) + 1


def _word_before(match: Match) -> str:
    """Return the word before a match, or "" at the start of the text."""
    words = match.string[max(match.start() - 20, 0) : match.start()].lower().split()
    return words[-1] if words else ""


def _word_after(match: Match) -> str:
    """Return the word after a match, or "" if a punctuation mark or nothing follows."""
    following = NEXT_WORD.match(match.string, match.end())
    return following[1].lower() if following else ""


def _is_quantity(match: Match) -> bool:
    """Say whether a unit or a plural follows the number that ends a match."""
    word = _word_after(match)
    return word in MEASURES or (word.endswith("s") and word not in STOP_WORDS)


def _is_clearly_month(match: Match) -> bool:
    """Say whether a month's name has no other meaning, or has a capital that no sentence's start explains."""
    name = match["month"]
    return name.lower() not in AMBIGUOUS_MONTHS or (name.istitle() and match.start("month") > 0)


def _is_verb(match: Match) -> bool:
    """Say whether the name that ends a match is the verb, as in "logging in may fail"."""
    word = _word_after(match)
    return match["month"] in ("may", "MAY") and bool(word) and word not in AFTER_MAY


def _is_day_month(match: Match, _today: date) -> bool:
    if _is_verb(match):
        return False
    return _is_clearly_month(match) or bool(match["ordinal"]) or _word_before(match) in PREPOSITIONS


def _is_month_day(match: Match, _today: date) -> bool:
    if match["ordinal"]:
        return True
    if _word_after(match) in MEASURES or (_word_before(match) == "in" and _is_quantity(match)):
        return False
    if _is_clearly_month(match) or _word_before(match) in PREPOSITIONS:
        return True
    return match["month"].istitle() and not _is_quantity(match)


def _is_recent(match: Match, today: date) -> bool:
    return today.year - YEARS_BACK <= int(match["year"]) <= today.year


def _is_month_year(match: Match, today: date) -> bool:
    if _is_recent(match, today):
        return _word_after(match) not in MEASURES
    return _is_clearly_month(match) and not _is_quantity(match)


def _is_month(match: Match, _today: date) -> bool:
    return _is_clearly_month(match) or not (match["weak"] or _is_verb(match))


def _is_year(match: Match, today: date) -> bool:
    return _is_recent(match, today) and not _is_quantity(match)


def _on_calendar(match: Match, today: date) -> Iterator[TimeRange]:
    """Yield the day, month or year that a match names. Without a year, yield it for each recent one."""
    parts = match.groupdict()
    years = [int(parts["year"])] if "year" in parts else range(today.year - YEARS_BACK, today.year + 1)
    for year in years:
        with suppress(ValueError):  # such as 31 February
            if "day" in parts:
                day = date(year, _month_number(parts["month"]), int(parts["day"]))
                yield _days(day, day)
            elif "month" in parts:
                month = _month_number(parts["month"])
                yield _days(date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1]))
            else:
                yield _days(date(year, 1, 1), date(year, 12, 31))


def _days_back(today: date, first: int, last: int) -> Iterator[TimeRange]:
    with suppress(ValueError, OverflowError):  # some systems have no times long before 1970
        yield _days(today - timedelta(first), today - timedelta(last))


def _ago(match: Match, today: date) -> Iterator[TimeRange]:
    amount = match[1].lower()
    count = int(amount) if amount.isdigit() else VAGUE_COUNTS.get(amount) or COUNTS.index(amount)
    days, slack = UNITS[match[2].lower()]
    return _days_back(today, count * days + slack, count * days - slack)


def _on_weekday(match: Match, today: date) -> Iterator[TimeRange]:
    days = (today.weekday() - WEEKDAYS.index(match[1].lower())) % 7 or 7
    return _days_back(today, days, days)


def _in_period(match: Match, today: date) -> Iterator[TimeRange]:
    return _days_back(today, *PERIODS[match[0].lower()])


class Form(NamedTuple):
    """One way to write a date."""

    pattern: re.Pattern[str]
    ranges: Callable[[Match, date], Iterator[TimeRange]]
    is_date: Callable[[Match, date], bool] | None = None  # for a pattern that other phrases match too


FORMS = [  # the longest first
    Form(ISO_DATE, _on_calendar),
    Form(DAY_MONTH_YEAR, _on_calendar),
    Form(MONTH_DAY_YEAR, _on_calendar),
    Form(DAY_MONTH, _on_calendar, _is_day_month),
    Form(MONTH_DAY, _on_calendar, _is_month_day),
    Form(MONTH_YEAR, _on_calendar, _is_month_year),
    Form(MONTH, _on_calendar, _is_month),
    Form(YEAR, _on_calendar, _is_year),
    Form(AGO, _ago),
    Form(WEEKDAY, _on_weekday),
    Form(PERIOD, _in_period),
]


def dates_in(text: str, now: int) -> tuple[list[TimeRange], str]:
    """Return the stretches of time that a text names, and the text with blanks for the words that name them.

    Words in quotes, and a date that does not exist, stay in the text.
    """
    today = datetime.fromtimestamp(min(max(now, 0), 200_000_000_000_000) / 1000).date()
    ranges: list[TimeRange] = []
    rest = list(text)
    taken = {at for literal in LITERAL.finditer(text) for at in range(*literal.span())}
    for form in FORMS:
        for match in form.pattern.finditer(text):
            span = range(*match.span())
            if not taken.isdisjoint(span) or (form.is_date and not form.is_date(match, today)):
                continue
            taken.update(span)
            if named := list(form.ranges(match, today)):
                ranges += named
                rest[span.start : span.stop] = " " * len(span)
    return ranges, "".join(rest)
