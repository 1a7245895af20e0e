import json
import re
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from crdt.entry import Draft
from crdt.errors import PeerError
from crdt.sessions import COMMAND, PROMPT, REPLY, Event
from peer.features.checkpoints.dialogue import exchanges_of
from peer.runtime.tokens import tokens_in
from tests.support import memory
from tests.support.logs import sync
from tests.support.machines import eventually
from tests.support.mcp import Agent
from tests.support.remains import remains
from tests.support.teams import teammates
from tests.support.transcripts import write_session


class Shop:
    def __init__(self, machine):
        self.machine, self.folder, self.count = machine, machine.home / "shop", 0
        self.folder.mkdir()

    def __call__(self, *arguments, **options):
        return self.machine.json(*arguments, cwd=self.folder, **options)

    def fails(self, *arguments):
        result = self.machine.run(*arguments, cwd=self.folder, check=False)
        assert result.returncode
        return result.stderr

    def session(self, name, *steps, start=None):
        self.count += 1
        steps = steps or [("user", f"about {name}"), ("run", "make", "toolnoise", 0), ("assistant", f"{name} is done")]
        start = start or datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=self.count)
        write_session(self.machine.home, "claude", steps, session=name, cwd=str(self.folder), start=start)
        return name

    def loaded(self, *arguments):
        return [saved["session"] for saved in self("load", *arguments)["sessions"]]

    def hook(self, event, session, **more):
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(self.folder), **more}
        return self.machine.run("hook", "claude", input=json.dumps(payload)).stdout


@pytest.fixture
def shop(laptop):
    return Shop(laptop)


def test_dialogue_is_what_was_asked_and_answered():
    said = [(PROMPT, "/model"), (PROMPT, "one"), (PROMPT, "/tmp/x too"), (REPLY, "a"), (COMMAND, "ls"), (REPLY, "b")]
    said += [(PROMPT, "/review now"), (REPLY, "c"), (PROMPT, "unanswered")]
    exchanges = exchanges_of(Event(number << 40, kind, 0, text) for number, (kind, text) in enumerate(said))
    assert [(exchange.prompt, exchange.reply) for exchange in exchanges] == [
        ("one\n\n/tmp/x too", "a\n\nb"),
        ("/review now", "c"),
    ]
    assert [tokens_in(text) for text in ("", "abcd", "abcde", "漢字abcd")] == [0, 1, 2, 3]


def test_a_load_takes_ancestors_and_links_but_not_siblings_children_or_takes(shop):
    assert "checkpoint new" in shop.fails("load")
    for name in "design", "design.api", "design.画面", "build":
        shop("checkpoint", "new", name)
        assert shop("save", shop.session(f"in-{shop.count}"))["checkpoint"] == name
    assert shop("checkpoint", "take", "design")["current"] == "design-2"
    assert shop.loaded() == []
    assert shop.loaded("design") == ["in-0"]
    assert shop.loaded("画") == ["in-0", "in-2"]
    assert shop.loaded("design", "--tree") == ["in-0", "in-1", "in-2"]
    shop("link", "build", "design.api")
    shop("link", "design-2", "4")
    assert shop.loaded() == ["in-0", "in-1", "in-3"]
    assert shop.loaded("--no-links") == []
    assert "toolnoise" not in shop.machine.run("load", cwd=shop.folder).stdout

    size = shop("load")["sessions"][-1]["tokens"]
    assert shop.loaded("--budget", 2 * size + 5) == ["in-1", "in-3"]
    tight = shop("load", "--budget", 1)
    assert (tight["over_budget"], [saved["session"] for saved in tight["omitted"]]) == (True, ["in-1", "in-0"])

    shop("checkpoint", "skip", "in-1")
    shop("goto", "design.a")
    renamed = shop("checkpoint", "rename", "design", "plan")
    assert renamed["current"] == "plan.api"
    assert renamed["checkpoints"][1]["links"] == ["build"]
    assert shop.loaded() == ["in-0", "in-3"]
    assert (shop("forward")["current"], shop("back")["current"]) == ("plan.画面", "plan.api")
    assert "└─ plan.画面" in shop.machine.run("checkpoint", cwd=shop.folder).stdout

    shop("checkpoint", "new", "planning")
    assert "plan, planning" in shop.fails("goto", "pla")
    assert "build" in shop.fails("goto", "biuld")
    assert "already" in shop.fails("checkpoint", "new", "PLAN")
    assert "itself" in shop.fails("checkpoint", "rename", "plan", "plan.api.x")
    assert "--force" in shop.fails("checkpoint", "delete", "plan")
    assert [checkpoint["name"] for checkpoint in shop("checkpoint", "delete", "plan", "--force")["checkpoints"]] == [
        "build",
        "design-2",
        "planning",
    ]
    assert shop.machine.hits("in-1")
    assert list(shop.folder.iterdir()) == []


def test_unnamed_checkpoints_follow_the_template(shop):
    assert "needs a name" in shop.fails("checkpoint", "new")
    assert shop("checkpoint", "template", "hotfix")["checkpoints"] == []
    assert shop("checkpoint", "new")["current"] == "reproduce"
    shop("checkpoint", "template", "--stages", "reproduce, fix, ship")
    shop("checkpoint", "new", ".ship")
    shop("checkpoint", "new", "quick patch", "--at", "fix")
    assert shop("checkpoint", "new")["current"] == "ship"
    assert "Every stage" in shop.fails("checkpoint", "new")


def test_curation_outlasts_growth_can_be_undone_and_is_forgotten_with_its_session(shop):
    steps = [("user", "first ask"), ("assistant", "wrongturn"), ("user", "second ask"), ("assistant", "long answer")]
    session = shop.session("growing", *steps)
    shop("checkpoint", "new", "work")
    shop("save")
    shop("checkpoint", "drop", session, 1)
    shop("checkpoint", "rewrite", session, 2, "--reply", "-", input="tidiedword")
    shop.session(
        "growing", *steps, ("user", "third ask"), ("assistant", "more"), start=datetime(2026, 1, 2, tzinfo=UTC)
    )
    shop("save", session)

    def text():
        return shop("load")["sessions"][0]["text"]

    assert text() == "**User:** second ask\n\n**Agent:** tidiedword\n\n**User:** third ask\n\n**Agent:** more"
    assert shop("checkpoint", "search", "tidiedword")["hits"]
    assert not shop("checkpoint", "search", "wrongturn")["hits"]
    shop("save", "--summary", "In short: done.")
    shop.hook("Stop", session)
    assert text() == "In short: done."
    assert [shop("checkpoint", "undo")["summary"], len(shop("checkpoint", "show", session)["history"])] == [None, 3]

    first = shop("checkpoint", "export", "out")["files"]
    assert "tidiedword" in (shop.folder / "out" / first[0]).read_text()
    (shop.folder / "out/01-work/mine.md").write_text("mine")
    shop("checkpoint", "rename", "work", "/play")
    shop("checkpoint", "export", "out")
    assert sorted(path.parent.name for path in (shop.folder / "out").glob("*/*")) == ["01-play", "01-work"]
    (shop.folder / "README.md").write_text("the project's own")
    assert "not from an earlier export" in shop.fails("checkpoint", "export", ".")

    assert remains(shop.machine, "tidiedword")
    shop("forget", session, "--yes")
    assert not remains(shop.machine, "tidiedword")
    assert shop.loaded() == []


def test_hands_free_and_over_mcp(shop):
    shop.session("old")
    shop("index")
    shop.hook("UserPromptSubmit", "old", prompt="hello")
    assert shop("checkpoint")["checkpoints"] == []
    agent = Agent(shop.machine, cwd=shop.folder)
    assert "Created" in agent.call("checkpoint", mode="create", name="work")

    later = datetime.now(UTC) + timedelta(seconds=5)
    shop.hook("UserPromptSubmit", "hooked", prompt="hello")
    shop.session(
        "hooked",
        ("user", "go"),
        ("assistant", "наполнитель\n" * 5000 + "the conclusion"),
        start=later + timedelta(hours=1),
    )
    shop.session("hookless", start=later)
    shop("index")
    sessions = (f"next-{number}" for number in range(10**6))
    output = eventually(
        lambda: "the conclusion" in (out := shop.hook("SessionStart", next(sessions), source="startup")) and out
    )
    context = json.loads(output)["hookSpecificOutput"]["additionalContext"]
    assert len(context) < 10_000
    assert "peer load" in context
    assert shop.loaded() == ["hookless", "hooked"]

    assert "Saved to work as a summary" in agent.call("checkpoint", mode="save", summary="Pelicans carry the mail")
    assert "Pelicans" in agent.call("checkpoints", mode="load")
    assert "work" in agent.call("checkpoints", mode="status")
    assert "Pelicans" in agent.call("checkpoints", mode="search", query="pelican")

    assert [saved["session"] for saved in shop("checkpoint", "backfill", "--dry-run")["sessions"]] == ["old"]
    shop("checkpoint", "backfill")
    assert shop.loaded("history") == ["old"]
    assert shop("checkpoint")["current"] == "work"
    assert shop("checkpoint", "backfill")["sessions"] == []


async def test_undo_neither_takes_nor_prints_a_step_that_its_caller_may_not_see(local):
    laptop, mate, space = await teammates(local)
    draft = memory.session("shared", ["asked", ("reply", "answered")])
    await laptop.log.append([Draft(draft.kind, draft.subject, draft.body, space)])
    await sync(laptop.log, mate.log)
    await mate("checkpoint new hiddenname --project shop")
    await mate("save shared --project shop")
    await sync(laptop.log, mate.log)

    laptop.configure('[trust]\nsearch = ["own"]\n')
    with pytest.raises(PeerError, match="nothing to undo"):
        await laptop("checkpoint undo shared --project shop")

    laptop.configure("")
    assert (await laptop("checkpoint undo shared --project shop"))["notice"] == "Undid: Saved to hiddenname"


def saved_automatically(shop, name, words, branch="main"):
    shop.hook("UserPromptSubmit", name, prompt="hello")
    shop.session(name, ("user", "go"), ("assistant", f"{name}-reply " + "word" * words))
    (path,) = shop.machine.home.glob(f".claude/projects/*/{name}.jsonl")
    path.write_text(re.sub(r'("gitBranch": ?)"main"', rf'\1"{branch}"', path.read_text()))
    shop("index")
    eventually(lambda: shop("checkpoint", "show", name)["checkpoint"])
    return name


def test_chosen_saves_are_packed_first_and_the_budget_is_filled(shop):
    shop("checkpoint", "new", "work")
    for name, words in ("plan", 7000), ("long", 15_000), ("review", 8000):
        shop("save", saved_automatically(shop, name, words))
    saved_automatically(shop, "typo", 10)
    saved_automatically(shop, "chat", 6000)

    load = shop("load")

    assert [saved["session"] for saved in load["sessions"]] == ["plan", "review", "typo"]
    assert [saved["session"] for saved in load["omitted"]] == ["long", "chat"]


def test_on_another_branch_a_hook_only_names_the_checkpoint(shop):
    def start_on(branch):
        (shop.folder / ".git/HEAD").write_text(f"ref: refs/heads/{branch}\n")
        return shop.hook("SessionStart", str(uuid4()), source="startup")

    (shop.folder / ".git").mkdir()
    start_on("main")
    shop("checkpoint", "new", "work")
    shop("save", saved_automatically(shop, "plan", 10))
    saved_automatically(shop, "typo", 10, branch="docs")

    elsewhere = eventually(lambda: "Checkpoint work" in (out := start_on("docs")) and out)
    assert "another branch (main)" in elsewhere
    assert "**Agent:**" not in elsewhere
    at_home = eventually(lambda: "**Agent:** plan-reply" in (out := start_on("main")) and out)
    assert "**Agent:** typo-reply" not in at_home

    shop("save", "typo")
    assert eventually(lambda: "**Agent:** plan-reply" in start_on("docs"))
