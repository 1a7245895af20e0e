import random

from crdt.sessions import Parent
from index.answers import advice
from index.core.scope import EVERYTHING

ERROR = 'OperationalError: relation "orders" does not exist'
FAIL = "run", "pytest -q", f"collected 3 items\nE   {ERROR}\n1 failed", 1
PASS = "run", "pytest -q 2>&1 | tail -3", "3 passed", 0
MIGRATE = "run", "alembic upgrade head", "Running upgrade", 0
STORY = [
    ("user", "Get the order tests to pass"),
    FAIL,
    ("run", "pip install psycopg", "Installed", 0),
    FAIL,
    ("assistant", "The problem is that the test database was never migrated."),
    ("run", "ls migrations", "001.py", 0),
    ("refused", "src/db.py", "x", "y"),
    MIGRATE,
    PASS,
    ("assistant", "The order tests pass again, after migrating the test database."),
]


async def test_the_fix_is_what_came_between_the_last_failure_and_the_pass(memory):
    await memory.add("one", STORY, on="desktop")

    for asked in ERROR, FAIL[2], "orders does not exist", "RELATION":
        (fix,) = (await memory.ask("fix", error=asked)).fixes
        assert [step.command for step in fix.steps] == ["alembic upgrade head"]
        assert fix.way == "changed"
    assert fix.machine == "desktop"
    assert fix.explanation == "The problem is that the test database was never migrated."
    assert "alembic upgrade head" in advice.after_failure(memory.view, EVERYTHING, FAIL[2]).text
    assert advice.after_failure(memory.view, EVERYTHING, FAIL[2].replace("orders", "users")) is None


async def test_answers_do_not_depend_on_how_a_session_is_cut_or_in_which_order_it_arrives(memory):
    def without_headings(text):
        return [line for line in text.splitlines() if " · " not in line]

    await memory.add("whole", STORY, root="/work/whole")
    questions = {"fix": {"error": ERROR}, "how": {"what": "pytest"}, "insights": {}, "blame": {"path": "src/db.py"}}
    expected = [
        without_headings(await memory.text(name, project="whole", **asked)) for name, asked in questions.items()
    ]
    for size in 1, 2, 3:
        drafts = memory.drafts(f"cut{size}", STORY, size=size, root=f"/work/cut{size}")
        random.Random(size).shuffle(drafts)
        for draft in drafts:
            await memory.laptop.append([draft])
            memory.follower.catch_up()

        project = f"cut{size}"
        texts = [await memory.text(name, project=project, **asked) for name, asked in questions.items()]
        assert list(map(without_headings, texts)) == expected
        (command,) = (await memory.ask("how", what="pytest", project=project)).commands
        assert command.worked == 1
        assert command.failed == 2


async def test_what_no_run_confirmed_is_not_called_a_fix(memory):
    await memory.add("one", [FAIL, MIGRATE, ("run", "pytest -q tests/test_other.py", "1 passed", 0)])

    (fix,) = (await memory.ask("fix", error=ERROR)).fixes
    assert fix.way is None
    assert fix.summary == ""
    assert fix.steps[0].command == "alembic upgrade head"
    assert advice.after_failure(memory.view, EVERYTHING, FAIL[2]) is None


async def test_a_pass_with_nothing_done_is_flaky_and_never_advised(memory):
    await memory.add("one", [FAIL, PASS])

    assert [insight.verdict for insight in (await memory.ask("insights")).insights] == ["flaky"]
    assert advice.after_failure(memory.view, EVERYTHING, FAIL[2]) is None


async def test_of_several_edits_the_one_that_the_error_names_is_shown(memory):
    error = 'pay.go:4:2: "time" imported and not used'
    edits = [
        ("edit", "README.md", "a", "b"),
        ("edit", "pay.go", "x := 1", "x := 2"),
        ("edit", "pay.go", '"os"\n"time"', '"os"'),
    ]
    await memory.add("one", [("run", "go test -run Pay", error, 1), *edits, ("run", "go test ./...", "ok", 0)])

    (fix,) = (await memory.ask("fix", error='cart.go:9:2: "time" imported and not used')).fixes
    assert fix.summary == 'editing pay.go to drop `"time"`'


async def test_an_error_is_found_by_a_line_that_does_not_look_like_one(memory):
    output = "step 1\nstep 2\nthe flux capacitor is sulking\nstep 4\nbye"
    await memory.add("one", [("run", "./ship.sh", output, 3), MIGRATE, ("run", "./ship.sh", "shipped", 0)], size=1)

    (fix,) = (await memory.ask("fix", error="capacitor sulking")).fixes
    assert fix.error == "the flux capacitor is sulking"
    assert fix.summary == "running `alembic upgrade head`"


async def test_friction_counts_neither_forks_nor_subagents(memory):
    await memory.add("one", STORY)
    await memory.add("fork", STORY, copy_of="one", parent=Parent("one", "fork"))
    await memory.add("helper", [FAIL], parent=Parent("one", "subagent"))
    await memory.add("two", [FAIL], on="desktop")
    assert (await memory.ask("friction")).errors == []

    await memory.add("three", [FAIL])

    (error,) = (await memory.ask("friction")).errors
    assert error.sessions == 3
    assert error.times == 5
    assert error.summary == "running `alembic upgrade head`"
    assert ERROR in await memory.text("today")


async def test_a_session_that_two_machines_hold_gives_one_insight(memory):
    await memory.add("one", STORY, start=1_700_000_000_000)
    await memory.add("one", STORY, start=1_700_000_000_000, on="desktop")

    (insight,) = (await memory.ask("insights")).insights
    assert insight.verdict == "worked"
    assert "cleared by running `alembic upgrade head`" in insight.text
    assert "not helped to try running `pip install psycopg`" in insight.text
    assert insight.text in await memory.text("ctx")


async def test_an_attempt_that_did_not_help_is_an_insight_too(memory):
    await memory.add("one", STORY[:4])

    (insight,) = (await memory.ask("insights")).insights
    assert insight.verdict == "failed"
    assert insight.text.endswith("also after running `pip install psycopg`.")


async def test_a_rewound_session_takes_its_records_with_it(memory):
    await memory.add("one", STORY)
    await memory.add("one", STORY[:1], revision=1)

    assert (await memory.ask("fix", error=ERROR)).fixes == []
    assert (await memory.ask("how", what="alembic")).commands == []


async def test_leaving_out_the_part_that_failed_clears_nothing(memory):
    await memory.add(
        "one", [("run", "md5 a && git status", "fatal: unable to read tree", 128), ("run", "md5 a", "", 0)]
    )

    assert [fix.way for fix in (await memory.ask("fix", error="unable to read tree")).fixes] == [None]
