"""What counts as the cure of an error, and which cures an agent is told unasked."""

import pytest

from index.answers import advice
from index.core.scope import EVERYTHING

RED = "Error: context deadline exceeded\n--- FAIL: TestTotal (0.1s)\n    cart_test.go:9: total: got 1, want 2\nFAIL"
FAIL = "run", "go test ./...", RED, 1
PASS = "run", "go test ./...", "ok  \tshop\t0.1s", 0
MEND = "edit", "cart.go", "total := price", "total := price * count"
FINDING = "pay.go:4:2: Error return value is not checked (errcheck)\n\tfile.Close()\n\t^"
LINT = "run", "make lint", FINDING, 2
CLEAN = "run", "make lint", "0 issues.", 0


def ran(script, output=""):
    return "run", script, output, 0


def told(memory, output, script=""):
    found = advice.after_failure(memory.view, EVERYTHING, output, script)
    return found and found.text


async def test_a_fix_belongs_to_the_failed_test_and_not_to_a_line_logged_beside_it(memory):
    await memory.add("one", [FAIL, ("edit", "banner.go", "red", "blue"), MEND, PASS])

    for asked in RED, "TestTotal", "total got want":
        (fix,) = (await memory.ask("fix", error=asked)).fixes
        assert [step.path for step in fix.steps] == ["cart.go"]
    assert (await memory.ask("fix", error="context deadline exceeded")).fixes == []
    assert "+ total := price * count" in told(memory, RED)
    assert told(memory, RED.replace("TestTotal", "TestTax")) is None


async def test_a_test_that_now_fails_in_another_way_is_not_given_the_old_fix(memory):
    await memory.add("one", [FAIL, MEND, PASS])

    assert told(memory, RED.replace("total: got 1, want 2", "unexpected error: no cart")) is None


@pytest.mark.parametrize(
    "after",
    [
        [("edit", "README.md", "total", "the total"), PASS],
        [("edit", "banner.go", "red", "blue"), PASS],
        [MEND, ran("go test ./... -run=TestTax", "ok  \tshop")],
        [MEND, ran("go test -short ./...", "ok  \tshop")],
        [MEND, ran("go test ./... | grep panic")],
        [ran("go test ./... -run TestTotal", "ok  \tshop")],
        [ran("go test ./... -skip TestTotal", "ok  \tshop")],
        [ran("git stash"), PASS],
        [ran("docker ps"), ran("python print_total.py"), PASS],
        [("assistant", "This failure is pre-existing."), ran("go mod download"), PASS],
    ],
)
async def test_a_pass_that_no_change_explains_is_no_fix(memory, after):
    await memory.add("one", [FAIL, *after])

    (fix,) = (await memory.ask("fix", error=RED)).fixes
    assert fix.way is None
    assert told(memory, RED) is None


async def test_a_change_is_confirmed_by_running_just_the_test_that_failed(memory):
    await memory.add("one", [FAIL, MEND, ran("go test ./... -run TestTotal", "ok  \tshop")])

    assert [fix.way for fix in (await memory.ask("fix", error=RED)).fixes] == ["changed"]


@pytest.mark.parametrize(
    ("command", "after", "word"),
    [
        ("npm start", [ran("rm -rf data && npm install"), ran("npm start")], "rm -rf"),
        ("npm start", [ran("git reset --hard"), ran("npm install"), ran("npm start")], "--hard"),
        ("git push origin main", [ran("git push origin main --force")], "--force"),
        ("npm start", [ran("git stash drop")], "stash"),
    ],
)
async def test_a_destructive_command_is_never_offered(memory, command, after, word):
    error = "fatal: the ledger is stale"
    await memory.add("one", [("run", command, error, 1), *after])

    assert word not in await memory.text("fix", error=error)
    assert word not in await memory.text("insights")
    assert told(memory, error) is None
    assert advice.before_command(memory.view, EVERYTHING, command) is None


async def test_a_suppression_is_named_ranked_last_and_never_told(memory):
    await memory.add("real", [LINT, ("edit", "pay.go", "file.Close()", "return file.Close()"), CLEAN], start=10**12)
    await memory.add("hushed", [LINT, ("edit", "pay.go", "file.Close()", "file.Close() //nolint:errcheck"), CLEAN])

    assert [fix.suppression for fix in (await memory.ask("fix", error=FINDING)).fixes] == [False, True]
    assert (await memory.text("fix", error=FINDING)).count("only a suppression") == 1
    assert "+ return file.Close()" in told(memory, FINDING)
    await memory.erase("real")
    assert told(memory, FINDING) is None


async def test_skipping_the_hooks_is_a_suppression(memory):
    error = "fatal: the hook refused this branch"
    await memory.add("one", [("run", "git push origin topic", error, 1), ran("git push origin topic --no-verify")])

    assert [fix.suppression for fix in (await memory.ask("fix", error=error)).fixes] == [True]
    assert advice.before_command(memory.view, EVERYTHING, "git push origin topic") is None


async def test_the_formatter_cures_a_complaint_about_layout(memory):
    check = "run", "ruff format --check", "Would reformat: a.py", 1
    await memory.add("one", [check, ("edit", "a.py", "x", "y"), ran("make fmt"), ran("ruff format --check")])

    assert "running `make fmt`" in told(memory, "Would reformat: src/b.py")


async def test_a_corrected_command_is_told_only_to_the_same_program(memory):
    error = "unknown flag: --stat"
    await memory.add("one", [("run", "gh pr diff 8 --stat", error, 1), ran("gh pr diff 8 --name-only")])

    assert "--name-only" in told(memory, error, "gh pr diff 9 --stat")
    assert told(memory, error, "docker diff --stat") is None


async def test_a_launcher_in_front_is_a_correction(memory):
    error = "ModuleNotFoundError: No module named 'yaml'"
    await memory.add("one", [("run", "pytest", error, 1), ran("uv run pytest", "3 passed")])

    assert "`uv run pytest` instead" in told(memory, error, "pytest -q")


async def test_an_edit_of_another_file_cures_a_finding_only_if_it_touches_what_that_names(memory):
    missing, rule = "a.go:3:1: undefined: newCart", "b.go:3:1: NewShop returns interface (git.io/shop.Store) (ireturn)"
    edit = "edit", "cart.go", "// git shop", "func newCart() {}"
    await memory.add("one", [("run", "make lint", f"{missing}\n{rule}", 2), edit, CLEAN])

    assert [fix.way for fix in (await memory.ask("fix", error=missing)).fixes] == ["changed"]
    assert [fix.way for fix in (await memory.ask("fix", error=rule)).fixes] == [None]


async def test_the_fix_of_a_general_finding_is_not_told_for_unlike_code(memory):
    await memory.add("one", [LINT, ("edit", "pay.go", "file.Close()", "return file.Close()"), CLEAN])

    assert told(memory, FINDING.replace("file.Close()", "rows.Close()"))
    assert told(memory, FINDING.replace("file.Close()", "json.Unmarshal(raw, &cart)")) is None


async def test_a_rejected_push_is_cured_by_what_let_the_push_through(memory):
    rejected = " ! [rejected]  topic -> topic (fetch first)\nerror: failed to push some refs"
    push = "run", "git commit -am x && git push", rejected, 1
    await memory.add("one", [push, ran("git pull --rebase"), ran("git push")])

    assert "running `git pull --rebase`" in told(memory, rejected.replace("topic", "main"))


async def test_a_pass_in_another_package_confirms_nothing(memory):
    await memory.add("one", [("run", "cd api && go test ./...", RED, 1), MEND, ran("cd web && go test ./...", "ok")])

    assert [fix.way for fix in (await memory.ask("fix", error=RED)).fixes] == [None]
