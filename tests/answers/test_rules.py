import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crdt.sessions import Event
from index.answers import prose, shell
from index.answers.errors import error_key, errors_in
from index.answers.names import question_key
from index.answers.runs import Outcome, Run


@pytest.mark.parametrize(
    ("script", "invocations", "masked"),
    [
        ("make test", ["make test"], False),
        ("cd web && npm ci && npm test 2>&1", ["npm ci", "npm test"], False),
        ("cargo test 2>&1 | tail -20", ["cargo test"], True),
        ("make; echo done", ["make"], True),
        ("make && echo done", ["make"], False),
        ("git status && ls -la | grep x", [], False),
        ("git -C /tmp/x log --oneline", [], False),
        ("CI=1 timeout 60 pytest -k 'a && b'", ["CI=1 timeout 60 pytest -k 'a && b'"], False),
        ('git commit -m "fix; and | more"', ['git commit -m "fix; and | more"'], False),
        ("cat > x.sh <<'EOF'\nrm -rf build\nEOF\nsh x.sh", ["sh x.sh"], False),
        ("sed -i s/a/b/ x.py", ["sed -i s/a/b/ x.py"], False),
        ("terraform --help", [], False),
    ],
)
def test_a_script_is_taken_apart_into_what_does_work(script, invocations, masked):
    parsed = shell.parse(script)
    assert ([one.text for one in parsed.invocations], parsed.masked) == (invocations, masked)


def test_printing_a_file_counts_as_reading_it():
    assert shell.parse("sed -n 1,80p ./src/app.py; cat a.txt > b.txt").viewed == ["src/app.py"]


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
    ("one", "other", "same"),
    [
        ("a/b.go:3:7: undefined: json", "c.go:90:1: undefined: json", True),
        ("zsh: command not found: uv", "bash: line 1: uv: command not found", True),
        ("open /home/ann/x/.lock: denied", "open /Users/bo/work/x/.lock: denied", True),
        ("--- FAIL: TestPay (0.02s)", "--- FAIL: TestPay (4.30s)", True),
        ("fatal: bad object 3f2a91bc07", "fatal: bad object 99ab01ffe2", True),
        ("No module named 'yaml'", "No module named 'toml'", False),
        ("Error: HTTP 404", "Error: HTTP 503", False),
        ("connect to localhost:5432 refused", "connect to localhost:6379 refused", False),
    ],
)
def test_errors_are_the_same_apart_from_place_and_time(one, other, same):
    assert (error_key(one) == error_key(other)) is same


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


def test_only_a_question_that_stands_alone_has_a_key():
    assert question_key("How do we rotate the keys?") == question_key("how do I rotate keys") != ""
    assert question_key("数据库迁移应该怎么回滚？")
    assert not any(map(question_key, ["does it work now?", "what is this?", "rotate the keys", "ok?"]))


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"\"'\\$()&|;\n =`#", "<<EOF", "git", "-C", "x", "cd", "error: ", "é"])).map("".join))
def test_any_text_can_be_read_by_the_rules(text):
    for invocation in shell.parse(text).invocations:
        assert len(invocation.key) <= shell.MAX_KEY
        assert invocation.check in invocation.family
        assert isinstance(invocation.whole, bool)
    assert all(error_key(line) == key for key, line in errors_in(text, surely=True).items())
    assert len(prose.gist(text, 50)) <= 50
