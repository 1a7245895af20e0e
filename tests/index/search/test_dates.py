import random
from datetime import date, datetime

import pytest

from index.search.dates import MONTHS, PERIODS, WEEKDAYS, dates_in

NOW = int(datetime(2027, 3, 10, 12).timestamp() * 1000)


def days_of(time_range):
    return [str(date.fromtimestamp(time / 1000)) for time in (time_range.start, time_range.end - 1)]


@pytest.mark.parametrize(
    ("before", "phrase", "after", "first", "last"),
    [
        ("what broke on", "3 June, 2023", "", "2023-06-03", "2023-06-03"),
        ("what broke", "May 3rd 2026", "?", "2026-05-03", "2026-05-03"),
        ("what broke", "Dec. 1,2025", "", "2025-12-01", "2025-12-01"),
        ("what broke", "2026-05-03", ".", "2026-05-03", "2026-05-03"),
        ("what broke on", "3 may", "", "2027-05-03", "2027-05-03"),
        ("what broke on the", "3rd of march", "", "2027-03-03", "2027-03-03"),
        ("the", "June 3", "logs", "2027-06-03", "2027-06-03"),
        ("", "May 3", "outage", "2027-05-03", "2027-05-03"),
        ("what broke", "in February", "", "2027-02-01", "2027-02-28"),
        ("what", "in May", "broke", "2027-05-01", "2027-05-31"),
        ("what broke", "in may", "when we moved", "2027-05-01", "2027-05-31"),
        ("what broke", "this May", "", "2027-05-01", "2027-05-31"),
        ("", "in June", "20 tests failed", "2027-06-01", "2027-06-30"),
        ("", "in March", "2000 rows were lost", "2027-03-01", "2027-03-31"),
        ("the", "May 2023", "logs", "2023-05-01", "2023-05-31"),
        ("what broke", "march 2024", "", "2024-03-01", "2024-03-31"),
        ("what broke", "in 2022", "", "2022-01-01", "2022-12-31"),
        ("what", "during 2025", "broke", "2025-01-01", "2025-12-31"),
        ("what broke at the", "end of 2025", "", "2025-01-01", "2025-12-31"),
        ("what broke", "yesterday", "", "2027-03-09", "2027-03-09"),
        ("what broke", "last Friday", "", "2027-03-05", "2027-03-05"),
        ("what broke", "two days ago", "", "2027-03-07", "2027-03-09"),
    ],
)
def test_dates_are_read_and_taken_out_of_the_question(before, phrase, after, first, last):
    ranges, rest = dates_in(f"{before} {phrase} {after}".strip(), NOW)
    assert days_of(ranges[-1]) == [first, last]
    assert rest.split() == f"{before} {after}".split()


@pytest.mark.parametrize(
    "text",
    [
        "limit of 2000 rows",
        "a batch size of 2024",
        "the last 2000 lines",
        "it answers in 2000 ms",
        "split in 2024 chunks",
        "written in 2020 MB",
        "rendered in 1920x1080",
        "the sum results in 2048",
        "may I use port 2025",
        "fixed in 2024.1.3",
        "this may fail",
        "This MAY be omitted",
        "logging in may not work",
        "step 3 may fail",
        "tests on 18 may hang",
        "python 3.11 may",
        "May 3 workers share it?",
        "may 2000 rows fit?",
        "this march of the cursor",
        "why do 2 march in step",
        "gcc -march 64",
        "hex 10 is dec 16",
        "the value of sep",
        "the market decided",
        "the second job sat in the queue",
        "wait a second on sat",
        "api-version=2023-06-01",
        "open logs/2026-05-03.txt",
        "mock date.today() here",
        "tasks on monday.com",
        'the label "last week" is wrong',
        "on 31 February 2026",
        "2026-13-45",
        "99999999999999999999 days ago",
    ],
)
def test_other_words_and_numbers_are_no_dates(text):
    assert dates_in(text, NOW) == ([], text)


def test_no_text_raises_and_only_dates_are_taken_out():
    rng = random.Random(15)
    numbers = ["0", "00", "3rd", "29", "31", "99", "999", "1900", "2024", "2099", "9" * 5000, "٣", "²", "2024-00-99"]
    # Regular expressions can take these for ASCII letters when they ignore case.
    lookalikes = ["ſept", "frıday", "aprİl", "sıx", "thİs week"]
    words = [*MONTHS, *WEEKDAYS, *PERIODS, *lookalikes, "in", "on", "of", "last", "a few", "years ago", "days ago"]
    dated = 0
    for _ in range(5000):
        pieces = [rng.choice(rng.choice([numbers, words, words])) for _ in range(rng.randint(1, 6))]
        text = "".join(piece + rng.choice([" ", " ", " ", ", ", "-", '"', "\0", "\ud800"]) for piece in pieces)
        ranges, rest = dates_in(text, rng.choice([NOW, 0, -(10**30), 10**30]))
        assert all(start < end for start, end in ranges)
        assert (rest != text) == bool(ranges)
        dated += bool(ranges)
    assert dated > 500
