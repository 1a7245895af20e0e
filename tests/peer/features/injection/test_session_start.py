"""What a session is told at its start, and what hooks leave out since the agent has it already."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.e2e.clients import make_project
from tests.support.machines import Machines
from tests.support.transcripts import write_session

RULE = "The size in pool.ini must never pass 60, because the database allows no more."
LEDGER = "Run the ledger suite in the sandbox gateway with `make ledger`, and never against the live accounts."
ASKING = "ledger suite sandbox gateway"


class Shop:
    """A checkout with its own history."""

    def __init__(self, machine, name):
        self.machine, self.name, self.calls = machine, name, 0
        files = {"pool.ini": "size = 5", "src/cart/totals.py": "", "web/app.js": ""}
        self.root = make_project(machine.home / name, files, f"git@example.com:dev/{name}.git")

    def git(self, *arguments):
        subprocess.run(["git", "-C", self.root, *arguments], check=True, env=self.machine.environment)

    def worked(self, session, steps, *, branch="main", hours_ago=1):
        start = datetime.now(UTC) - timedelta(hours=hours_ago)
        name = f"{self.name}-{session}"
        path = write_session(
            self.machine.home / "draft", "claude", steps, session=name, cwd=str(self.root), start=start
        )
        final = self.machine.home / path.relative_to(self.machine.home / "draft")
        final.parent.mkdir(parents=True, exist_ok=True)
        final.write_text(path.read_text().replace('"gitBranch":"main"', f'"gitBranch":"{branch}"'))

    def told(self, event="SessionStart", agent="claude", session=None, **fields):
        self.machine.run("index")
        self.calls += 1
        session = f"{self.name}-{session or self.calls}"
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.root), **fields}
        printed = self.machine.run("hook", agent, input=json.dumps(payload)).stdout
        return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]

    def told_before_editing(self, name):
        edit = {"file_path": str(self.root / name), "old_string": "a", "new_string": "b"}
        return self.told("PreToolUse", tool_name="Edit", tool_input=edit, agent_id="helper")


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("start"))
    yield machines("laptop", PEER_HOOK_SECONDS=60)
    machines.close()


@pytest.fixture
def shop(laptop, request):
    laptop.configure("")
    return Shop(laptop, request.node.name[5:45])


def task(name):
    return [("user", f"Rework the {name}"), ("assistant", f"The {name} now comes from a single table of rates.")]


def test_a_branch_is_told_its_own_sessions_and_what_the_last_left_open(shop):
    failing = "run", "pytest", "AssertionError: the rounding is off", 1
    shop.worked("first", [*task("discounts"), ("run", "make", "error: no rule", 2)], branch="prices", hours_ago=90)
    shop.worked("second", [*task("taxes"), failing], branch="prices", hours_ago=70)
    shop.worked("elsewhere", task("logo"), branch="design")
    shop.git("checkout", "-qb", "prices")

    told = shop.told()

    assert told.index("Task: Rework the taxes") < told.index("Task: Rework the discounts")
    assert "Outcome: The taxes now comes from a single table of rates." in told
    assert "Failing: `pytest`: AssertionError: the rounding is off" in told
    assert "no rule" not in told
    assert "logo" not in told
    shop.git("checkout", "-qb", "fresh")
    assert shop.told() == ""


def test_the_default_branch_is_told_the_last_days_latest_session_if_it_may_be_taken_up(shop):
    shop.git("checkout", "-qb", "stable")
    shop.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/stable")
    shop.worked("old", task("invoices"), branch="stable", hours_ago=30)
    assert shop.told(agent="codex") == ""

    shop.worked("morning", task("discounts"), branch="stable", hours_ago=5)
    shop.worked("noon", task("taxes"), branch="stable", hours_ago=2)

    assert shop.told() == ""
    assert "taxes" in shop.told(agent="codex")
    assert "discounts" not in shop.told(agent="codex")
    shop.worked(
        "evening",
        [*task("coupons"), ("assistant", "We still need to move the vouchers into that table.")],
        branch="stable",
    )
    assert "Left: We still need to move the vouchers" in shop.told()


def test_commands_are_given_if_they_passed_lately_repeatedly_and_last_time(shop):
    def passing(*commands):
        return [("user", "Check it all"), *(("run", command, "ok", 0) for command in commands)]

    for day in 2, 3, 4:
        steps = passing(
            "make test", f"cd {shop.root}/web && npm run lint", "make build", "go vet ./src/cart/", "./ship.sh"
        )
        shop.worked(f"day{day}", steps, hours_ago=24 * day)
        shop.worked(f"old{day}", passing("make fmt"), hours_ago=24 * (40 + day))
    shop.worked("once", [*passing(*["make format"] * 3), ("run", "make build", "error: no rule", 2)], hours_ago=30)

    listed = shop.told().partition("lately] ")[2].splitlines()[0].split(", ")

    assert sorted(listed) == ["`cd web && npm run lint` (in 3 sessions)", "`make test` (in 3 sessions)"]
    (shop.root / "CLAUDE.md").write_text("Use `make test`, and `npm run lint:css` for styles.")
    assert "make test" not in shop.told()
    assert "npm run lint" in shop.told()
    assert "make test" in shop.told(agent="codex")


def test_a_decision_stands_while_its_file_exists(shop):
    unsure = "We decided to keep web/app.js in one piece for now."
    shop.worked("one", [("user", "Tune the pool"), ("edit", f"{shop.root}/pool.ini", "2", "5")], hours_ago=60)
    shop.worked("two", [("user", "Why 60?"), ("assistant", f"{RULE}\n{unsure}")], hours_ago=50)
    for note in "Amounts in cart/totals.py are cents", "Keep src/legacy.py frozen", "We target Node.js 22":
        shop.machine.run("remember", note, cwd=shop.root)

    told = shop.told()

    assert [text in told for text in (RULE, "are cents", "Node.js")] == [True] * 3
    assert [text in told for text in ("legacy.py", "one piece")] == [False] * 2
    (shop.root / "pool.ini").unlink()
    (shop.root / "src/cart/totals.py").unlink()
    assert [text in shop.told() for text in (RULE, "are cents", "Node.js")] == [False, False, True]


def test_only_the_last_decision_about_a_file_is_given(shop):
    shop.worked("one", [("user", "Why 60?"), ("assistant", RULE)], hours_ago=60)
    shop.worked("two", [("user", "We decided that pool.ini may go up to 90 connections.")], hours_ago=50)

    told = shop.told()

    assert "up to 90" in told
    assert "never pass 60" not in told


def test_before_an_edit_a_mere_reason_needs_a_setting(shop):
    reason = "The totals are summed last because the discounts come first."
    for name, said in ("pool.ini", RULE), ("src/cart/totals.py", reason):
        shop.worked(name[:3], [("user", "Tidy up"), ("edit", f"{shop.root}/{name}", "2", "5"), ("assistant", said)])

    assert RULE in shop.told_before_editing("pool.ini")
    assert shop.told_before_editing("src/cart/totals.py") == ""
    shop.machine.run("config", "set", "hooks.edit_reasons", "true")
    assert reason in shop.told_before_editing("src/cart/totals.py")


def test_a_note_that_the_agents_instructions_import_is_not_repeated(shop):
    (shop.root / "CLAUDE.md").write_text("See @docs/guide.md.")
    (shop.root / "docs").mkdir()
    (shop.root / "docs/guide.md").write_text("@../CLAUDE.md @testing.md")
    (shop.root / "docs/testing.md").write_text(f"# Tests\n- {LEDGER}")
    shop.machine.run("remember", LEDGER, cwd=shop.root)

    assert shop.told() == ""
    assert LEDGER in shop.told(agent="codex")


def test_sections_need_a_setting_and_come_once_from_files_that_the_agent_lacks(shop):
    for name in "CLAUDE.md", "GEMINI.md", "QWEN.md":
        (shop.root / name).write_text(f"# Tests for {name}\n{LEDGER}")
    shop.machine.run("ingest", cwd=shop.root)

    def times_told(agent, session=None):
        return shop.told("UserPromptSubmit", agent, session, prompt=ASKING).count("make ledger")

    assert times_told("codex") == 0
    shop.machine.run("config", "set", "documents.inject", "true")
    assert [times_told("codex", "same"), times_told("codex", "same")] == [1, 0]
    assert times_told("claude") == 0
    (shop.root / "AGENTS.md").symlink_to("CLAUDE.md")
    assert times_told("codex") == 0
