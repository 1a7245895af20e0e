"""Changing a rule, publishing history, withdrawing, and asking who holds what."""

import pytest
from msgspec import structs

from crdt.entry import LOCAL
from crdt.errors import PeerError
from crdt.sessions import Place
from peer.memory.spaces import Spaces
from tests.support.conversations import Conversation, git, repository
from tests.support.households import EVERYONE, LAPTOP, OWN, exchange
from tests.support.logs import pair


async def test_a_new_rule_holds_for_running_sessions_and_existing_notes(household):
    laptop = household.laptop
    talk = household.talk(household.shop).ask("beforeword")
    note = await laptop("remember firstwording --project", household.shop)
    await household.settle()

    await laptop("space assign", household.shop, "local")
    talk.ask("afterword")
    await laptop("notes edit", note["id"], "secondwording")
    await household.settle()

    assert household.holders("beforeword") == household.holders("firstwording") == EVERYONE
    assert household.holders("afterword") == household.holders("secondwording") == LAPTOP
    assert [note["text"] for note in (await laptop("notes"))["notes"]] == ["secondwording"]
    assert [text for _, text in await laptop.story(talk.session)] == ["beforeword", "afterword"]


async def test_what_was_never_sent_becomes_local(household):
    laptop = household.laptop
    talk = household.talk(household.shop).ask("unsentword")
    await laptop("index")
    await laptop("remember unsentnote --project", household.shop)

    assigned = await laptop("space assign", household.shop, "local")
    await household.settle()

    assert (assigned["made_local"], assigned["elsewhere"]) == (2, 0)
    assert household.holders("unsentword") == household.holders("unsentnote") == LAPTOP
    assert await laptop.found("unsentword") == [talk.session] and await laptop.found("unsentnote")


async def test_doctor_names_what_was_sent_against_the_rules_and_withdraw_erases_it_there(household):
    laptop = household.laptop
    talk = household.talk(household.shop).ask("sentword")
    household.talk(household.hobby).ask("controlword")
    await laptop("remember sentnote --project", household.shop)
    await household.settle()
    laptop_rules = await laptop("space assign", household.shop, "personal")
    assert laptop_rules["made_local"] == 0

    await laptop("doctor")
    assert "github.com/acme/shop: 1 session, 1 note" in laptop.printed and "peer space withdraw" in laptop.printed
    await laptop("space withdraw --yes")
    await household.settle()

    assert household.holders("sentword") == household.holders("sentnote") == household.holders("controlword") == OWN
    assert await laptop.found("sentword") == await household.desktop.found("sentword") == [talk.session]
    assert not await household.mate.found("sentword") and not (await household.mate("notes"))["notes"]
    await laptop("doctor")
    assert "peer space withdraw" not in laptop.printed


async def test_history_goes_turn_by_turn_and_keeps_the_name_of_its_machine(household):
    laptop, desktop = household.laptop, household.desktop
    talk = household.talk(household.hobby).ask("plainword")
    talk.ask("look").call("Bash", "privateword", command="cat ../diary/README.md").ask("lastword")
    git(desktop.home, "clone", household.hobby, "hobby")
    git(desktop.home / "hobby", "remote", "set-url", "origin", "git@github.com:me/hobby.git")
    household.talk(desktop.home / "hobby", desktop).ask("desktopword")
    await household.settle()

    with pytest.raises(PeerError) as asked:
        await laptop("space assign hobby team --history")
    assert "mate" in str(asked.value) and "github.com/me/hobby: 2 sessions" in str(asked.value)
    assert (await laptop("space assign hobby team --history --yes"))["republished"] == 2
    await household.settle()

    assert [household.holders(word) for word in ("plainword", "lastword", "desktopword")] == [EVERYONE] * 3
    assert household.holders("privateword") == LAPTOP
    for machine in laptop, desktop, household.mate:
        assert [hit["machine"] for hit in (await machine("search desktopword"))["hits"]] == ["desktop"]
    assert (await laptop("space assign hobby team --history --yes"))["republished"] == 0


async def test_what_a_machine_outside_the_space_records_reaches_it_through_one_inside(household):
    desktop, mate = household.desktop, household.mate
    shop = repository(desktop.home / "shop", "github.com/acme/shop")
    hobby = repository(desktop.home / "hobby", "github.com/me/hobby")
    talk = household.talk(shop, desktop).ask("relayedword")
    talk.ask("look").call("Bash", "hobbyword", command=f"cat {hobby}/README.md")
    note = await desktop("remember firstwording --project", shop)
    await household.settle()
    await desktop("notes edit", note["id"], "secondwording")
    talk.ask("laterword")
    await household.settle()

    assert household.holders("relayedword") == household.holders("laterword") == EVERYONE
    assert household.holders("hobbyword") == OWN
    assert [note["text"] for note in (await mate("notes"))["notes"]] == ["secondwording"]
    assert [text for kind, text in await mate.story(talk.session) if kind == "prompt"] == ["relayedword", "laterword"]


async def test_only_keeps_a_project_from_ones_other_machines(household):
    await household.laptop("space assign", household.hobby, "team", "--only", "--yes")
    household.talk(household.hobby).ask("onlyword")
    await household.settle()
    assert household.holders("onlyword") == {"laptop", "mate"}


async def test_a_saved_or_promoted_session_goes_no_further_than_the_session(household):
    laptop = household.laptop
    private = household.talk(household.diary).ask("a question").answer("We decided on privateword.")
    mixed = household.talk(household.shop).ask("look").call("Bash", "text", command="cat ../diary/README.md")
    mixed.answer("We decided on mixedword.").ask("more").answer("Done.")
    await household.settle()

    await laptop("checkpoint new work --project", household.shop)
    for talk in private, mixed:
        await laptop("save", talk.session, "--project", household.shop)
        await laptop("promote", talk.session)
    await laptop("space assign", household.shop, "team", "--history", "--yes")
    await household.settle()

    assert household.holders("privateword") == household.holders("mixedword") == LAPTOP


async def test_who_holds_a_project_or_a_session(household):
    laptop = household.laptop
    talk = household.talk(household.shop).ask("one")
    talk.ask("two").call("Bash", "text", command="cat ../hobby/README.md")
    private = household.talk(household.diary).ask("three")
    await household.settle()

    async def holders(target):
        found = (await laptop("space who", target))["holders"]
        return {holder["name"]: (holder["partial"], *holder["why"]) for holder in found}

    expected = {
        "laptop": (0, "one of your machines", "a member of team"),
        "desktop": (0, "one of your machines"),
        "mate": (1, "a member of team"),
    }
    assert await holders(household.shop) == await holders(talk.session) == expected
    assert list(await holders("diary")) == list(await holders(private.session)) == ["laptop"]


async def test_unassign_leaves_another_machines_rule_for_the_same_path(household):
    laptop, desktop = household.laptop, household.desktop
    (folder := laptop.home / "plain").mkdir()
    await laptop("space assign", folder, "team", "--yes")
    await desktop("space assign", folder, "local")
    await household.settle()

    await laptop("space unassign", folder)
    household.talk(folder, desktop).ask("desktopword")
    await household.settle()

    assert household.holders("desktopword") == {"desktop"}


async def test_a_folder_that_has_gone_since_is_no_reason_to_withdraw(local, monkeypatch):
    laptop, desktop = await local("laptop"), await local("desktop")
    await pair(laptop.log, desktop.log)
    monkeypatch.setenv("HOME", str(laptop.home))
    talk = Conversation(laptop.home, repository(laptop.home / "shop", "github.com/acme/shop"))
    talk.ask("look").call("Read", "text", file_path="/home/someone/old/README.md")
    await laptop("index")
    await exchange(laptop, desktop)

    await laptop("space assign", repository(laptop.home / "diary"), "local")

    assert (await laptop("space withdraw --dry-run"))["subjects"] == 0


@pytest.mark.parametrize("machine", ["laptop", "desktop"])
async def test_what_sums_up_turns_from_before_a_rule_stays_with_them(household, machine):
    recorder = getattr(household, machine)
    folder = repository(recorder.home / "blog", "github.com/me/blog")
    talk = household.talk(folder, recorder).ask("earlierword")
    await household.settle()
    await household.laptop("space assign github.com/me/* team --yes")
    await household.settle()

    talk.ask("laterword").compact("summaryword").entitle("titleword")
    await household.settle()
    await recorder("promote", talk.session, "promotedword")
    await household.settle()

    assert household.holders("laterword") == EVERYONE
    assert [household.holders(word) for word in ("summaryword", "titleword", "promotedword")] == [OWN] * 3


async def test_history_takes_along_a_note_that_was_made_from_a_session(household):
    talk = household.talk(household.hobby).ask("a question")
    await household.settle()
    await household.laptop("promote", talk.session, "promotedword")
    await household.laptop("space assign", household.hobby, "team", "--history", "--yes")
    await household.settle()
    assert household.holders("promotedword") == EVERYONE


async def test_a_machine_outside_the_space_withdraws_what_was_relayed_for_it(household):
    desktop = household.desktop
    shop = repository(desktop.home / "shop", "github.com/acme/shop")
    household.talk(shop, desktop).ask("turnword")
    await desktop("remember noteword --project", shop)
    await household.settle()

    await desktop("space assign", shop, "personal")
    await desktop("space withdraw --yes")
    await household.settle()

    assert household.holders("turnword") == household.holders("noteword") == OWN
    assert (await desktop("space withdraw --dry-run"))["subjects"] == 0


async def test_what_was_said_before_a_rule_was_removed_goes_by_that_rule(household):
    household.talk(household.diary).ask("privateword")
    await household.laptop("space unassign", household.diary)
    await household.settle()
    assert household.holders("privateword") == LAPTOP


@pytest.mark.parametrize("names_parent", [True, False])
async def test_a_fork_does_not_publish_turns_from_before_a_rule(household, names_parent):
    talk = household.talk(household.diary).ask("earlierword")
    await household.laptop("space assign", household.diary, "team", "--yes")
    talk.fork(names_parent=names_parent).ask("laterword")
    await household.settle()

    assert household.holders("earlierword") == LAPTOP
    assert household.holders("laterword") == EVERYONE


async def test_a_private_summary_is_no_reason_to_withdraw_the_turn_around_it(household):
    talk = household.talk(household.shop).ask("go").call("Bash", "text", command="cat ../diary/README.md")
    talk.ask("sharedword").compact("summaryword")
    await household.settle()
    assert (await household.laptop("space withdraw --dry-run"))["subjects"] == 0


async def test_withdrawing_says_that_a_revoked_machine_keeps_its_copy(household):
    laptop = household.laptop
    talk = household.talk(household.shop).ask("sentword")
    await household.settle()
    await laptop("revoke mate --yes")
    await laptop("space assign", household.shop, "local")

    await laptop("space withdraw --yes")

    assert "cannot reach mate" in laptop.printed
    states = {holder["name"]: holder["state"] for holder in (await laptop("space who", talk.session))["holders"]}
    assert states == {"laptop": "holds", "mate": "held before it left"}


async def test_a_released_rule_is_no_reason_to_empty_ones_own_machines(household):
    household.talk(household.shop).ask("earlierword")
    await household.settle()
    spaces = household.laptop.machine.service(Spaces)
    rule = spaces.rules()["github.com/acme/shop"]

    await spaces.write_rules({rule.key: structs.replace(rule, own_machines=None)})
    assert (await household.laptop("space withdraw --dry-run"))["subjects"] == 0
    await household.laptop("space assign", household.shop, "team", "--only", "--yes")
    assert (await household.laptop("space withdraw --dry-run"))["subjects"] == 1


async def test_a_folder_that_a_turn_only_touched_can_be_released(household):
    household.talk(household.hobby).ask("look").call("Read", "text", file_path="/Users/other/notes.txt").answer("seen1")
    await household.settle()
    assert household.holders("seen1") == LAPTOP

    await household.laptop("space assign /Users/other personal --history")
    await household.settle()
    assert household.holders("seen1") == OWN


async def test_a_machine_outside_a_space_names_it_and_can_release_its_history(household):
    laptop, desktop = household.laptop, household.desktop
    shop = repository(desktop.home / "shop", "github.com/acme/shop")
    await laptop("space assign", household.shop, "team", "--only", "--yes")
    await household.settle()
    household.talk(shop, desktop).ask("strandedword")
    await household.settle()
    assert household.holders("strandedword") == {"desktop"}

    await desktop("space assign", shop, "team", "--history", "--yes")
    await household.settle()
    await laptop("space assign", household.shop, "team", "--history", "--yes")
    await household.settle()

    assert household.holders("strandedword") == EVERYONE
    assert (await desktop("space who", shop))["unseen"] == ["team"]


async def test_a_machine_that_is_set_up_afresh_keeps_its_local_folders(household, local):
    laptop, desktop = household.laptop, household.desktop
    (folder := laptop.home / "health").mkdir()
    await laptop("space assign", folder, "local")
    await household.settle()
    afresh = await local("again/laptop")
    await pair(desktop.log, afresh.log)
    await exchange(desktop, afresh)

    policy = afresh.machine.service(Spaces).policy()
    assert policy.audience(Place(str(folder), cwd=str(folder))).widest == LOCAL


async def test_the_question_counts_the_notes_that_were_made_from_its_sessions(household):
    talk = household.talk(household.hobby).ask("a question").answer("We decided on it.")
    await household.settle()
    await household.laptop("promote", talk.session)

    with pytest.raises(PeerError, match="1 session, 1 note"):
        await household.laptop("space assign hobby team --history")


async def test_withdrawing_a_turn_takes_back_the_title_that_came_after_it(household):
    laptop = household.laptop
    talk = household.talk(household.shop).ask("one").ask("two").call("Bash", "text", command="cat ../hobby/README.md")
    await household.settle()
    talk.ask("three").entitle("titleword")
    await household.settle()
    assert household.holders("titleword") == OWN

    await laptop("space assign", household.hobby, "local")
    await laptop("space withdraw --yes")
    await household.settle()

    assert (household.holders("titleword"), household.holders("three")) == (LAPTOP, EVERYONE)
