"""Each turn of a session goes no further than the narrowest of the projects that it touched."""

import pytest

from tests.support.conversations import repository
from tests.support.households import EVERYONE, LAPTOP, OWN


async def test_each_project_goes_where_its_rule_says(household):
    for name in "shop", "hobby", "diary":
        household.talk(getattr(household, name)).ask(f"about {name}word")
    await household.settle()
    assert [household.holders(f"{name}word") for name in ("shop", "hobby", "diary")] == [EVERYONE, OWN, LAPTOP]


VISITS = {
    "edit": lambda folder: ("Edit", {"file_path": folder / "README.md", "old_string": "a", "new_string": "b"}),
    "write": lambda folder: ("Write", {"file_path": folder / "new/page.md", "content": "b"}),
    "read": lambda folder: ("Read", {"file_path": folder / "README.md"}),
    "grep": lambda folder: ("Grep", {"pattern": "a", "path": folder}),
    "glob": lambda folder: ("Glob", {"pattern": f"{folder}/**/*.md"}),
    "cat": lambda folder: ("Bash", {"command": f"cat {folder}/README.md"}),
    "relative": lambda folder: ("Bash", {"command": f"head -5 ../{folder.name}/README.md"}),
    "home": lambda folder: ("Bash", {"command": f'wc "$HOME/{folder.name}/README.md"'}),
    "tilde": lambda folder: ("Bash", {"command": f"cat ~/{folder.name}/*.md"}),
    "cd": lambda folder: ("Bash", {"command": f"cd .. && cd {folder.name} && git log"}),
    "git": lambda folder: ("Bash", {"command": f"git -C {folder} show"}),
    "mcp": lambda folder: ("mcp__files__read", {"uri": f"file://{folder}/README.md"}),
}


@pytest.mark.parametrize("visit", VISITS)
async def test_a_turn_that_touches_another_project_goes_by_the_narrower(household, visit):
    talk = household.talk(household.shop).ask("beforeword")
    for name in "diary", "hobby":
        tool, arguments = VISITS[visit](getattr(household, name))
        talk.ask(f"{name}prompt").call(tool, f"{name}output", **arguments).answer(f"{name}answer")
    talk.ask("afterword")
    await household.settle()

    assert household.holders("beforeword") == household.holders("afterword") == EVERYONE
    assert household.holders("diaryprompt") == household.holders("diaryanswer") == LAPTOP
    assert household.holders("hobbyprompt") == household.holders("hobbyanswer") == OWN
    assert household.holders("diaryoutput") <= LAPTOP


async def test_a_search_of_a_folder_touches_the_projects_inside_it(household):
    talk = household.talk(household.shop)
    talk.ask("find it").call("Bash", "../diary/README.md:1:foundword", command="grep -rn word ..")
    await household.settle()
    assert household.holders("foundword") == LAPTOP


async def test_a_link_is_followed_to_its_project(household):
    (household.shop / "notes").symlink_to(household.diary)
    household.talk(household.shop).ask("look").call("Bash", "linkedword", command="cat notes/README.md")
    await household.settle()
    assert household.holders("linkedword") == LAPTOP


async def test_programs_and_scratch_files_are_no_projects(household):
    talk = household.talk(household.shop).ask("build it")
    talk.call("Bash", "builtword", command="/usr/bin/env python3 ~/.local/bin/tool > /tmp/out.txt 2>/dev/null")
    talk.call("Bash", "fetchedword", command="curl https://example.com/a/b | sed 's/a/b/' && rg total src/")
    talk.call("Read", "readword", file_path="/etc/hosts")
    await household.settle()
    assert household.holders("builtword") == household.holders("fetchedword") == EVERYONE


@pytest.mark.parametrize("start", ["shop", "home"])
async def test_a_session_that_moves_takes_the_rule_of_where_it_is(household, start):
    first = household.shop if start == "shop" else household.laptop.home
    talk = household.talk(first).ask("beforeword")
    talk.cwd = household.diary
    talk.ask("movedword").answer("answerword")
    await household.settle()
    talk.ask("stillword")
    talk.cwd = first
    talk.ask("backword")
    await household.settle()

    usual = EVERYONE if start == "shop" else OWN
    assert household.holders("beforeword") == household.holders("backword") == usual
    assert household.holders("movedword") == household.holders("answerword") == household.holders("stillword") == LAPTOP


async def test_a_private_session_stays_private_in_a_shared_project(household):
    talk = household.talk(household.diary).ask("hello")
    talk.cwd = household.shop
    talk.ask("visitingword")
    await household.settle()
    assert household.holders("visitingword") == LAPTOP


async def test_the_start_of_a_turn_is_taken_back_when_it_goes_on_into_a_private_project(household):
    talk = household.talk(household.shop).ask("earlierword").answer("done").ask("promptword")
    await household.settle()
    assert household.holders("promptword") == EVERYONE

    talk.call("Bash", "privateword", command=f"cat {household.diary}/README.md")
    await household.settle()

    assert household.holders("promptword") == household.holders("privateword") == LAPTOP
    assert household.holders("earlierword") == EVERYONE
    texts = [text for _, text in await household.laptop.story(talk.session)]
    assert texts == ["earlierword", "done", "promptword", f"cat {household.diary}/README.md", "privateword"]


async def test_a_result_that_comes_after_the_next_prompt_stays_with_its_call(household):
    talk = household.talk(household.shop).ask("go")
    call = talk.start_call("Bash", command=f"cat {household.diary}/README.md")
    talk.ask("meanwhile").result(call, "lateword")
    await household.settle()
    assert household.holders("lateword") == LAPTOP


async def test_a_summary_goes_by_all_that_came_before(household):
    talk = household.talk(household.shop).ask("go").call("Bash", "text", command="cat ../diary/README.md")
    talk.ask("next").compact("summaryword").ask("afterword")
    await household.settle()
    assert (household.holders("summaryword"), household.holders("afterword")) == (LAPTOP, EVERYONE)


async def test_each_machine_shows_one_session_and_marks_what_it_lacks(household):
    talk = household.talk(household.shop).ask("one")
    talk.ask("two").call("Bash", "text", command="cat ../diary/README.md").ask("three")
    await household.settle()

    assert [kind for kind, _ in await household.laptop.story(talk.session)].count("prompt") == 3
    for machine in household.desktop, household.mate:
        assert [kind for kind, _ in await machine.story(talk.session)] == ["prompt", "gap", "prompt"]
        assert len((await machine("sessions"))["sessions"]) == 1
    assert household.holders("diary") <= OWN  # the rule names it, and nothing else does


@pytest.mark.parametrize("order", ["together", "parent first", "subagent first"])
@pytest.mark.parametrize(("project", "expected"), [("diary", LAPTOP), ("hobby", OWN), ("shop", EVERYONE)])
async def test_a_subagent_goes_no_further_than_its_parent(household, order, project, expected):
    parent = household.talk(getattr(household, project))
    child = parent.subagent(household.shop)
    steps = [lambda: parent.ask("go").start_call("Task", prompt="briefword"), lambda: child.ask("childword")]
    for step in steps[:: -1 if order == "subagent first" else 1]:
        step()
        if order != "together":
            await household.settle()
    await household.settle()
    assert household.holders("briefword") == expected
    assert household.holders("childword") == (LAPTOP if order == "subagent first" else expected)


@pytest.mark.parametrize("together", [True, False])
async def test_what_a_subagent_brings_back_from_a_private_project_stays_private(household, together):
    parent = household.talk(household.shop).ask("earlierword").ask("go")
    call = parent.start_call("Task", prompt="look around")
    if not together:
        await household.settle()
    parent.subagent(household.shop).ask("look around").call("Bash", "seenword", command="cat ../diary/README.md")
    parent.result(call, "reportword").ask("laterword")
    await household.settle()

    assert household.holders("seenword") == household.holders("reportword") == LAPTOP
    assert household.holders("earlierword") == household.holders("laterword") == EVERYONE


@pytest.mark.parametrize("visit", ["edit", "grep", "cat", "tilde", "move"])
async def test_a_turn_that_touches_an_excluded_project_is_not_stored(household, visit):
    household.laptop.configure('[capture]\nexclude = ["~/hobby"]\n')
    talk = household.talk(household.shop).ask("beforeword")
    if visit == "move":
        talk.cwd = household.hobby
        talk.ask("promptword").answer("outputword")
        talk.cwd = household.shop
    else:
        tool, arguments = VISITS[visit](household.hobby)
        talk.ask("promptword").call(tool, "outputword", **arguments)
    talk.ask("afterword")
    await household.settle()

    assert household.holders("beforeword") == household.holders("afterword") == EVERYONE
    assert household.holders("promptword") == household.holders("outputword") == set()


async def test_the_start_of_a_turn_is_taken_back_when_it_goes_on_into_an_excluded_project(household):
    household.laptop.configure('[capture]\nexclude = ["~/hobby"]\n')
    talk = household.talk(household.shop).ask("earlierword").ask("promptword")
    await household.settle()
    talk.call("Bash", "outputword", command="cat ../hobby/README.md").ask("laterword")
    await household.settle()

    assert household.holders("promptword") == LAPTOP
    assert household.holders("earlierword") == household.holders("laterword") == EVERYONE


async def test_the_start_of_a_relayed_turn_is_taken_back_too(household):
    shop = repository(household.desktop.home / "shop", "github.com/acme/shop")
    talk = household.talk(shop, household.desktop).ask("earlierword").ask("promptword")
    await household.settle()
    repository(household.desktop.home / "hobby", "github.com/me/hobby")
    talk.call("Bash", "outputword", command="cat ../hobby/README.md")
    await household.settle()

    assert household.holders("promptword") == OWN
    assert household.holders("earlierword") == EVERYONE


async def test_a_subagent_that_returns_to_a_private_project_of_an_earlier_turn_keeps_its_report_private(household):
    parent = household.talk(household.shop).ask("look").call("Bash", "text", command="cat ../diary/README.md")
    call = parent.ask("go").start_call("Task", prompt="look again")
    parent.subagent(household.shop).ask("look again").call("Bash", "text", command="cat ../diary/README.md")
    parent.result(call, "reportword")
    await household.settle()
    assert household.holders("reportword") == LAPTOP


async def test_a_folder_that_peer_has_never_seen_is_not_shared_by_a_turn_that_reads_it(household):
    (household.laptop.home / "taxes").mkdir()
    talk = household.talk(household.shop)
    talk.ask("one").call("Bash", "plainword", command="cat ../taxes/return.txt")
    talk.ask("two").call("Bash", "goneword", command="cat ../deleted/README.md")
    talk.ask("three").call("Bash", "controlword", command="ls .. ~ && echo /api/users")
    await household.settle()

    assert household.holders("plainword") == OWN
    assert household.holders("goneword") == LAPTOP
    assert household.holders("controlword") == EVERYONE


async def test_a_fork_remembers_what_a_subagent_of_its_forgotten_parent_touched(household):
    laptop = household.laptop
    parent = household.talk(household.hobby).ask("go")
    call = parent.start_call("Task", prompt="look around")
    parent.subagent(household.hobby).ask("look around").call("Bash", "text", command="cat ../diary/README.md")
    parent.result(call, "reportword")
    await household.settle()
    parent.fork().ask("forkword")
    await household.settle()

    await laptop("forget", parent.session, "--yes")
    await laptop("space assign hobby team --history --yes")
    await household.settle()

    assert (household.holders("reportword"), household.holders("forkword")) == (LAPTOP, EVERYONE)


async def test_a_result_that_came_after_its_session_was_forgotten_stays_out_of_a_fork(household):
    talk = household.talk(household.shop).ask("go")
    call = talk.start_call("Bash", command="make")
    await household.settle()
    await household.laptop("forget", talk.session, "--yes")
    talk.result(call, "lateword")
    await household.settle()
    talk.fork().ask("forkword")
    await household.settle()

    assert (household.holders("lateword"), household.holders("forkword")) == (set(), EVERYONE)


async def test_an_excluded_turn_stays_out_when_its_transcript_is_cut_short(household):
    household.laptop.configure('[capture]\nexclude = ["~/hobby"]\n')
    talk = household.talk(household.shop).ask("promptword").call("Bash", "text", command="cat ../hobby/README.md")
    await household.settle()
    talk.truncate(1)
    await household.settle()
    assert household.holders("promptword") == set()
