import random
import re

import pytest

from peer.agents.kit.own_text import without_own_arguments
from peer.features.digests.digest import digest_of
from peer.features.digests.hooks import is_noisy
from peer.features.digests.outline import symbols_in
from peer.features.digests.output import LIMITS, Output
from peer.features.digests.settings import DigestSettings
from peer.features.digests.tallies import Tally, better_depth

NOISE = "".join(f"step {number} of the work is done\n" for number in range(200))
EXPECTED_ERROR = "Error: no such user, as this test intends\n"
# A command, what it prints amid noise, and what its digest must quote.
FAILURES = [
    (
        "pytest",
        "____ test_total ____\n\n    def test_total():\n>       assert total() == 3\nE       assert 4 == 3\n"
        f"{NOISE}==== 1 failed, 12 passed in 0.31s ====\n",
        ["test_total", "assert 4 == 3", "Tests: 1 failed, 12 passed"],
    ),
    (
        "go test -v ./...",
        f"{EXPECTED_ERROR}=== RUN   TestCart\n    a_test.go:9: the cart is empty\n{NOISE}--- FAIL: TestCart (0.0s)\n",
        ["the cart is empty", "--- FAIL: TestCart", "Tests: 1 failed"],
    ),
    (
        "cargo test",
        f"---- sums stdout ----\nthread 'sums' panicked at src/lib.rs:9:5:\nassertion `left == right` failed\n{NOISE}"
        "test result: FAILED. 3 passed; 1 failed; 0 ignored\n",
        ["sums", "left == right", "3 passed; 1 failed"],
    ),
    (
        "npx jest",
        f"  ● cart › adds\n\n    expect(received).toBe(expected)\n{NOISE}Tests:       1 failed, 4 passed, 5 total\n",
        ["cart › adds", "expect(received)", "1 failed, 4 passed"],
    ),
    ("make", "a.c:1:5: warning: unused\n" * 2500 + "cart.c:3:9: error: 'n' undeclared\n", ["'n' undeclared"]),
    ("node --test", f"✖ adds (8ms)\n{NOISE}  AssertionError [ERR_ASSERTION]: 1 !== 2\n", ["✖ adds", "1 !== 2"]),
    ("gradle test", f"{EXPECTED_ERROR}{NOISE}CartTest > addsUp() FAILED\n    wrong sum\n", ["addsUp()", "wrong sum"]),
    ("bats", f"{EXPECTED_ERROR}{NOISE} ✗ Adds up\n   wrong sum\n", ["Adds up", "wrong sum"]),
    ("mocha", f"  1 failing\n{NOISE}  1) cart adds up:\n     wrong sum\n", ["cart adds up", "wrong sum"]),
    ("tsc", f"{EXPECTED_ERROR}{NOISE}a.ts(3,1): error TS2304: Cannot find name 'n'.\n", ["TS2304"]),
    ("python a.py", "Traceback (most recent call last):\n" + '  File "a.py"\n' * 40 + "KeyError: 'id'\n", ["KeyError"]),
]


def digest(output, depth=None):
    return digest_of(output, DigestSettings(), depth).text


@pytest.mark.parametrize("depth", LIMITS)
@pytest.mark.parametrize(("command", "printed", "wanted"), FAILURES, ids=[failure[0] for failure in FAILURES])
def test_a_failure_is_quoted_at_every_depth(command, printed, wanted, depth):
    shown = digest(Output("run", command, NOISE + printed + NOISE, status=1), depth)
    assert [text for text in wanted if text not in shown] == []


def test_an_error_is_quoted_behind_a_pipe_but_not_from_a_file_that_is_only_printed():
    text = NOISE + "fatal: the disk is full\n" + NOISE
    assert "201: fatal: the disk is full" in digest(Output("run", "make | cat", text, status=0))
    assert "Errors" not in digest(Output("run", "cat notes.txt", text, status=0))


def test_a_digest_is_shorter_and_its_numbered_lines_are_the_outputs():
    chance = random.Random(1)
    words = [*"error FAIL ok def class # { } commit a.py:3: --- 漢字 \t ``` diff --git @@ +".split(" "), "x" * 500, ""]
    for _ in range(300):
        lines = [" ".join(chance.choices(words, k=chance.randrange(6))) for _ in range(chance.randrange(150))]
        tool, label = (
            chance.choice(["run", "read", "grep", "digest"]),
            chance.choice(["ls", "make", "a.py", "a.go", ""]),
        )
        split = chance.choice([None, chance.randint(0, len(lines))])
        output = Output(tool, label, "".join(f"{line}\n" for line in lines), split, chance.randrange(2))
        if shown := digest(output, chance.choice(list(LIMITS))):
            assert len(shown) < len(output.text)
            for number, quote in re.findall(r"^(\d+): (.*?)…?$", shown, re.M):
                assert lines[int(number) - 1].strip().startswith(quote)


@pytest.mark.parametrize(
    ("path", "source", "symbols"),
    [
        ("a.py", 'class A:\n    @x\n    def b(self):\n        """\nc\n"""\nd = 1', [("A", 1, 6), ("A.b", 2, 6)]),
        ("torn.py", "def a(\n    b,\n):\n    if (\n\ndef c():\n    pass", [("a", 1, 4), ("c", 6, 7)]),
        ("a.go", "func (c *Cart) Add() {\n\ts := `\nfunc no() {\n`\n}\nvar b = 1", [("Cart.Add", 1, 5), ("b", 6, 6)]),
        ("a.ts", "export class A {\n  async b(c: C): D {\n    if (c) {\n    }\n  }\n}", [("A", 1, 6), ("A.b", 2, 5)]),
        ("a.rs", "impl Show for A {\n    pub fn b() {\n    }\n}", [("A", 1, 4), ("A.b", 2, 3)]),
        ("a.c", "static int sum(int a)\n{\n    return f(a);\n}\n", [("sum", 1, 4)]),
        ("a.md", "# A\n```\n# no\n```\n## B\ntext\n# C", [("A", 1, 6), ("B", 5, 6), ("C", 7, 7)]),
    ],
)
def test_symbols_cover_their_lines(path, source, symbols):
    assert symbols_in(source.split("\n"), path) == symbols


@pytest.mark.parametrize(
    ("digests", "expanded", "before", "after"),
    [
        (10, 4, "normal", "deep"),
        (10, 3, "normal", "normal"),
        (9, 0, "normal", "normal"),
        (10, 0, "normal", "shallow"),
        (20, 1, "normal", "normal"),
        (10, 9, "deep", "deep"),
    ],
)
def test_depth_moves_one_step_with_expansions(digests, expanded, before, after):
    assert better_depth(Tally(digests=digests, expanded=expanded), before) == after


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("peer run -- pytest -q", "pytest -q"),
        ("cd a && CI=1 ~/bin/peer run --timeout 300 -- make test 2>&1", "cd a && CI=1 make test 2>&1"),
        ("peer run -- 'make && echo \"done\"'; ls", 'make && echo "done"; ls'),
        ("peer run -- 'my tool' --all", "'my tool' --all"),
        ("peer read a.py --lines 1-9", "peer read a.py --lines 1-9"),
        ("git commit -m 'Add peer run -- CMD'", "git commit -m 'Add peer run -- CMD'"),
    ],
)
def test_capture_keeps_a_routed_command_and_its_output(script, kept):
    assert without_own_arguments(script) == (kept, False)


def test_a_routed_search_of_the_memory_is_still_left_out():
    assert without_own_arguments("peer run -- peer search VPN") == ("peer …", True)


def test_only_noisy_commands_are_redirected():
    noisy = "git log", "cd a && git diff", "uv run pytest -q", "python -m pytest", "npm test 2>&1", "cargo build"
    quiet = "git status", "git log -5", "git diff --stat", "pytest | tail", "make > log", "npm run dev", "echo make"
    assert [script for script in (*noisy, *quiet) if is_noisy(script)] == list(noisy)
