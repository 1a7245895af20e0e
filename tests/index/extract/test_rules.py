import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.sessions import Event
from index.extract import prose, shell
from index.extract.errors import error_key, errors_in
from index.extract.names import question_key
from index.extract.runs import Outcome, Run


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("Traceback (most recent call last):\n  File \"a.py\", line 3\nKeyError: 'region'", "KeyError: 'region'"),
        ("[lint] $ vet\n[lint] ERROR task failed\n[lint] a/b.go:3:7: undefined: json", "a/b.go:3:7: undefined: json"),
        ("   Compiling x\n\x1b[31merror[E0382]\x1b[0m: use of moved value\n", "error[E0382]: use of moved value"),
        ("src/a.ts(4,2): error TS2304: Cannot find name 'x'.", "src/a.ts(4,2): error TS2304: Cannot find name 'x'."),
        ("Rebasing (1/4)\rfatal: index file corrupt", "fatal: index file corrupt"),
        ("warning: cannot read cache\nnpm ERR! code ERESOLVE", "npm ERR! code ERESOLVE"),
        ("ld: library not found for -lssl\nmake: *** [all] Error 1", "ld: library not found for -lssl"),
    ],
)
def test_the_line_that_says_what_went_wrong_is_found(output, error):
    assert list(errors_in(output).values()) == [error]


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("a/b.go:3:7: undefined: json", "c.go:90:1: undefined: json", True),
        ("zsh: command not found: uv", "bash: line 1: uv: command not found", True),
        ("open /home/ann/x/.lock: denied", "open /Users/bo/work/x/.lock: denied", True),
        ("--- FAIL: TestPay (0.02s)", "--- FAIL: TestPay (4.30s)", True),
        ("fatal: bad object 3f2a91bc07", "fatal: bad object 99ab01ffe2", True),
        ("! [rejected]  a -> a (fetch first)", "! [rejected] b -> b (fetch first)", True),
        ("No module named 'yaml'", "No module named 'toml'", False),
        ("Error: HTTP 404", "Error: HTTP 503", False),
        ("connect to localhost:5432 refused", "connect to localhost:6379 refused", False),
    ],
)
def test_errors_are_the_same_apart_from_place_and_time(first, second, same):
    assert (error_key(first) == error_key(second)) is same


@pytest.mark.parametrize(
    ("script", "output", "status", "failed", "outcome"),
    [
        ("go test | tail", "--- FAIL: TestPay (0.1s)\nFAIL", 0, False, Outcome.FAILED),
        ("go test", "error: expected, and logged", 0, False, Outcome.WORKED),
        ("pytest | tail", "12 passed, 0 failed", 0, False, Outcome.WORKED),
        ("pytest | grep FAILED", "", 1, True, Outcome.UNKNOWN),
        ("git push", "The user doesn't want to proceed with this tool use.", None, True, Outcome.UNKNOWN),
        ("make", "Command running in background with ID: b1", None, False, Outcome.UNKNOWN),
    ],
)
def test_an_outcome_is_more_than_the_exit_status(script, output, status, failed, outcome):
    assert Run(Event(1, "command", 0, script), Event(2, "output", 0, output, 1, status, failed)).outcome is outcome


def test_a_gist_leaves_out_cheers_code_and_announcements():
    reply = "Perfect! Let me sum up.\n## Summary\n**Retries** now back off.\n```py\nx = 1\n```\nShall I commit?"
    assert prose.gist(reply) == "Retries now back off."


@pytest.mark.parametrize(
    ("reply", "gist"),
    [
        ("Run it like so:\n```sh\nmake\n```\nThat takes a minute.\nThe cache is warm.", "The cache is warm."),
        ("Two things:\n1. Is the port open?\nBoth are closed.\nThe proxy is down.", "The proxy is down."),
        ("Changes:\n- Added a cache\n- Removed the lock", "Changes: Added a cache; Removed the lock"),
        (
            "The worker holds the lock for as long as the\nupload runs.",
            "The worker holds the lock for as long as the upload runs.",
        ),
        (
            f"The worker holds the lock during each upload. It {'really ' * 40}does.",
            "The worker holds the lock during each upload.",
        ),
    ],
)
def test_a_gist_has_whole_statements_and_none_that_leans_on_what_is_left_out(reply, gist):
    assert prose.gist(reply) == gist


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("But that matters less because those jobs run at night anyway.", []),
        ("Option 2 is safer because nothing else has to change for it.", []),
        ("Let me look. It hangs because the lock is never given back.", []),
        ("The job hangs because of the lock, so let me check who takes it.", []),
        (
            "The cache is old. Uploads skip it. This is because they are large.",
            ["Uploads skip it. This is because they are large."],
        ),
        (
            "This project pins Node because the bundler needs it.",
            ["This project pins Node because the bundler needs it."],
        ),
        (
            "Items are sorted first because the merge needs them so.",
            ["Items are sorted first because the merge needs them so."],
        ),
    ],
)
def test_a_reason_is_quoted_with_what_it_depends_on_or_not_at_all(reply, expected):
    assert list(prose.telling([reply], prose.BECAUSE)) == expected


def test_only_a_question_that_stands_alone_has_a_key():
    assert question_key("How do we rotate the keys?") == question_key("how do I rotate keys") != ""
    assert question_key("数据库迁移应该怎么回滚？")
    assert not any(map(question_key, ["does it work now?", "what is this?", "rotate the keys", "ok?"]))


def test_a_question_keeps_its_vowel_signs_and_counts_whole_words():
    assert question_key("पुराना लॉग किस फ़ोल्डर में मिला?") != question_key("पुरानी लीग किस फ़ोल्डर में मिली?")
    assert len(question_key("पुराना लॉग किस फ़ोल्डर में मिला?").split()) == 6
    assert not question_key("माइग्रेशन हुआ?")
    assert not question_key("可以了吗？")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"\"'\\$()&|;\n =`#", "<<EOF", "git", "-C", "x", "cd", "error: ", "é"])).map("".join))
def test_any_text_can_be_read_by_the_rules(text):
    for invocation in shell.parse(text).invocations:
        assert len(invocation.key) <= shell.MAX_KEY
        assert invocation.check in invocation.family
    assert all(error_key(line) == key for key, line in errors_in(text, known_failed=True).items())
    assert len(prose.gist(text, 50)) <= 50
