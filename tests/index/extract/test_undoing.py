import pytest

from index.extract.undoing import Account, undoings_in

LOGS = "Added per-session log files, so that runs cannot mix."
CACHE = "We chose Redis for the basket cache."
HELPER = "Added `retry_payment()` to the checkout."


def quotes(earlier, later, *, may_order=False, asked=""):
    return [
        undoing.quote
        for undoing in undoings_in(later, may_order=may_order)
        if Account(earlier, query=asked).is_overturned_by(undoing)
    ]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (LOGS, "Removed the per-session log files; all logs now go to one file."),
        (LOGS, "The per-session log files have been deleted."),
        (CACHE, "I've replaced Redis with SQLite."),
        (CACHE, "Switched from Redis to SQLite."),
        (CACHE, "The cache now has a table, and we no longer use Redis."),
        (CACHE, "Switched to SQLite instead of Redis."),
        (HELPER, "Deleted `refund_all()` and `retry_payment()` from the checkout."),
        ("`retry_payment()` charges the card again.", "Dropped retry_payment."),
        (HELPER, "Removed the slow `retry_payment()` helper."),
        ("The page uses polling.", "Replaced polling with a socket."),
        ("Removed the coupon banner.", "Restored the coupon banner."),
    ],
)
def test_a_sentence_undoes_what_an_earlier_one_did(earlier, later):
    assert quotes(earlier, later) == [later]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        (LOGS, "Have we, in the end, removed the per-session log files?"),
        (LOGS, "If we removed the per-session log files, runs would mix."),
        (LOGS, "I have not removed the per-session log files."),
        (LOGS, "One option: removed per-session log files."),
        (LOGS, "Removed the per-session log files temporarily."),
        (LOGS, "Removed the per-session lock files."),
        (LOGS, "Removed a race in the per-session log files."),
        (CACHE, "Replaced SQLite with Redis."),
        (CACHE, "The table is old, now replaced by Redis."),
        (CACHE, "Removed Redis from the mailer."),
        (HELPER, "Removed the `retry_payment()` import."),
        (HELPER, "Removed `retry_payment()` from the checkout tests."),
        (HELPER, "Restored `retry_payment()`."),
        ("Added a way to retry payments.", "Removed `RETRY_PAYMENT`."),
        ("The job uses `os.chdir`.", "Removed `os.chdir`; it writes to a fixed path."),
        ("Added an id, as a string.", "Removed `ID string`."),
        ("Added a token step.", "Replaced steps with tasks."),
        ("Added a check.", "Removed the check."),
        ("We use Redis, and SQLite is to follow.", "Replaced Redis with SQLite."),
        ("We use Redis. Remove Redis this week.", "Removed Redis."),
    ],
)
def test_what_is_not_a_reversal(earlier, later):
    assert quotes(earlier, later) == []


def test_an_order_counts_only_from_a_person():
    assert quotes(CACHE, "Let's drop Redis.", may_order=True) == ["drop Redis."]
    assert quotes(CACHE, "Drop Redis.") == []


def test_a_mention_counts_only_if_the_reader_asked_about_the_thing():
    earlier, later = "An order waits in `fraudReviewQueue`.", "Removed `fraudReviewQueue`."
    assert quotes(earlier, later, asked="is there a review for fraud?") == [later]
    assert quotes(earlier, later, asked="where does an order wait?") == []


def test_a_long_sentence_is_quoted_from_its_verb():
    assert quotes(CACHE, f"Sorted {'many ' * 40}things, and removed Redis.") == ["… removed Redis."]
