"""A rule holds whatever happens to its project's folder, and what Peer cannot identify stays on the machine."""

import shutil

import pytest

from tests.support.conversations import git, repository
from tests.support.households import EVERYONE, LAPTOP, OWN


@pytest.fixture(params=["repository", "plain folder", "pattern"])
async def private(request, household):
    if request.param == "repository":
        return household.diary
    folder = household.laptop.home / "private/letters"
    folder.mkdir(parents=True)
    await household.laptop("space assign", folder if request.param == "plain folder" else "~/private/l*", "local")
    return folder


async def test_a_private_folder_that_was_renamed_stays_private(household, private):
    renamed = private.rename(household.laptop.home / "renamed")
    household.talk(renamed).ask("renamedword")
    household.talk(household.hobby).ask("controlword")
    await household.settle()
    assert (household.holders("renamedword"), household.holders("controlword")) == (LAPTOP, OWN)


async def test_a_private_folder_that_was_deleted_before_capture_stays_private(household, private):
    household.talk(private).ask("deletedword")
    shutil.rmtree(private)
    await household.settle()
    assert household.holders("deletedword") == LAPTOP


async def test_a_clone_that_was_never_seen_and_is_gone_is_held_back_until_it_is_assigned(household):
    laptop = household.laptop
    household.talk(gone := laptop.home / "gone").ask("doubtword")
    await household.settle()
    assert household.holders("doubtword") == LAPTOP

    await laptop("doctor")
    assert f"peer space assign {gone} personal --history" in laptop.printed
    await laptop("space assign", gone, "personal", "--history")
    await household.settle()
    assert household.holders("doubtword") == OWN
    assert len((await laptop("search doubtword"))["hits"]) == 1


async def test_a_private_transcript_stays_on_the_machine_that_it_is_copied_to(household):
    talk = household.talk(household.diary, household.desktop).ask("copiedword")
    shutil.rmtree(household.diary)
    await household.settle()
    assert talk.path.exists() and household.holders("copiedword") == {"desktop"}


async def test_a_clone_of_a_private_repository_is_private(household):
    git(household.laptop.home, "clone", household.diary, "copy")
    household.talk(household.laptop.home / "copy").ask("clonedword")
    await household.settle()
    assert household.holders("clonedword") == LAPTOP


async def test_another_clone_of_a_shared_projects_starter_is_not_shared(household):
    home = household.laptop.home
    for name, remote in ("rival", "https://github.com/rival/shop.git"), ("second", "git@github.com:acme/shop.git"):
        git(home, "clone", household.shop, name)
        git(home / name, "remote", "set-url", "origin", remote)
        household.talk(home / name).ask(f"{name}word")
    await household.settle()
    assert (household.holders("rivalword"), household.holders("secondword")) == (OWN, EVERYONE)


async def test_another_repository_in_a_shared_projects_folder_is_not_shared(household):
    household.talk(repository(household.shop / "vendor/other", "github.com/other/lib")).ask("insideword")
    await household.settle()
    shutil.rmtree(household.shop)
    household.talk(repository(household.shop, "github.com/other/shop")).ask("replacedword")
    await household.settle()
    assert household.holders("insideword") == household.holders("replacedword") == OWN


async def test_a_private_folder_inside_a_shared_project_stays_private(household):
    (secret := household.shop / "salaries").mkdir()
    await household.laptop("space assign", f"{secret}/*", "local")
    talk = household.talk(household.shop).ask("controlword")
    talk.ask("look").call("Bash", "salaryword", command="cat salaries/2026.csv")
    household.talk(secret).ask("insideword")
    await household.settle()
    assert household.holders("salaryword") == household.holders("insideword") == LAPTOP
    assert household.holders("controlword") == EVERYONE
