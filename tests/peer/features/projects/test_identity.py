"""Projects as the commands show them, with real repositories and transcripts."""

import json
import shutil
import subprocess
import uuid

import pytest

from tests.support.transcripts import write_session

STARTER, SHOP, CLINIC = (f"git@forge.example:{owner}/site.git" for owner in ("kit", "shop", "clinic"))


def git(machine, folder, *arguments):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, arguments)]
    subprocess.run(command, cwd=folder, env=machine.environment, check=True, capture_output=True)


def clone(machine, name, remote):
    """Clone the machine's starter, and give the clone a remote, or none."""
    starter, folder = machine.home / "starter", machine.home / name
    if not starter.exists():
        git(machine, machine.home, "init", starter)
        git(machine, starter, "commit", "--allow-empty", "-m", "start")
    git(machine, machine.home, "clone", starter, folder)
    if remote:
        git(machine, folder, "remote", "set-url", "origin", remote)
    return folder


def work(machine, folder, session, *commands):
    """Record a session that ran some commands, each given with its output."""
    machine.run("stop")  # a running peer remembers for a moment what it saw in a folder
    path = write_session(machine.home, "claude", [("user", session)], session=session, cwd=str(folder))
    record = json.loads(path.read_text().splitlines()[-1])
    with path.open("a") as file:
        for command, output in commands:
            call = {"type": "tool_use", "id": uuid.uuid4().hex, "name": "Bash", "input": {"command": command}}
            result = {"type": "tool_result", "tool_use_id": call["id"], "content": output}
            for role, block in ("assistant", call), ("user", result):
                record |= {"parentUuid": record["uuid"], "uuid": uuid.uuid4().hex, "type": role}
                print(json.dumps(record | {"message": {"role": role, "content": [block]}}), file=file)
    machine.run("index")


def sessions_of(machine, project):
    return sorted(session["session"] for session in machine.json("sessions", "--project", project)["sessions"])


def by_id(machine):
    return {project["id"]: sessions_of(machine, project["id"]) for project in machine.json("projects")["projects"]}


def grouped(machine):
    return sorted(by_id(machine).values())


@pytest.fixture
def laptop(machines):
    return machines("laptop")


def test_clients_from_one_starter_are_told_apart_everywhere(laptop):
    for name, remote in ("shop", SHOP), ("clinic", CLINIC):
        folder = clone(laptop, name, STARTER)
        work(laptop, folder, f"{name}-early")
        git(laptop, folder, "remote", "set-url", "origin", remote)
        work(laptop, folder, f"{name}-late")
    projects = by_id(laptop)
    assert sorted(projects.values()) == [["clinic-early", "clinic-late"], ["shop-early", "shop-late"]]

    labels = ["site (forge.example/clinic/site)", "site (forge.example/shop/site)"]
    counted = laptop.json("stats")["projects"]
    assert sorted(row["name"] for row in counted) == labels
    assert {row["id"] for row in counted} == projects.keys()
    assert all(label in laptop.run("ctx", "--project", "site").stdout for label in labels)

    laptop.run("rebuild")
    assert by_id(laptop) == projects


def test_a_folder_that_is_cloned_afresh_is_another_project(laptop):
    work(laptop, clone(laptop, "site", SHOP), "first")
    shutil.rmtree(laptop.home / "site")
    work(laptop, clone(laptop, "site", CLINIC), "second")
    assert grouped(laptop) == [["first"], ["second"]]


def test_split_separates_remotes_and_folders_or_says_why_not(laptop):
    site = clone(laptop, "site", SHOP)
    work(laptop, site, "shop")
    assert "all its checkouts have the remote" in laptop.run("projects", "split", site, check=False).stderr

    [first_id] = by_id(laptop)
    work(laptop, clone(laptop, "copy", None), "copy")
    git(laptop, site, "remote", "set-url", "origin", CLINIC)
    work(laptop, site, "clinic")
    assert by_id(laptop) == {first_id: ["clinic", "copy", "shop"]}

    assert len(laptop.json("projects", "split", first_id)["projects"]) == 3
    assert grouped(laptop) == [["clinic"], ["copy"], ["shop"]]
    assert sessions_of(laptop, first_id) == ["shop"]


def test_a_merge_keeps_the_id_of_its_target_and_the_other_still_resolves(laptop):
    work(laptop, clone(laptop, "shop", SHOP), "shop")
    work(laptop, clone(laptop, "clinic", CLINIC), "clinic")
    ids = {sessions[0]: id_ for id_, sessions in by_id(laptop).items()}
    assert laptop.json("projects", "merge", ids["shop"], ids["clinic"])["id"] == ids["clinic"]
    assert sessions_of(laptop, ids["shop"]) == ["clinic", "shop"]

    laptop.run("projects", "split", ids["shop"])
    assert by_id(laptop) == {id_: [session] for session, id_ in ids.items()}


@pytest.mark.parametrize("arranged_before", [False, True])
def test_a_rename_on_one_machine_and_a_move_on_another_both_stand(machines, arranged_before):
    laptop, desktop = machines.paired("laptop", "desktop")
    work(laptop, clone(laptop, "shop", SHOP), "shop")
    laptop.run("workspaces", "create", "Clients")
    if arranged_before:
        laptop.run("projects", "rename", SHOP, "Draft")
    laptop.run("sync")
    desktop.stop()
    laptop.run("projects", "rename", SHOP, "Store")
    laptop.stop()
    desktop.run("projects", "move", SHOP, "Clients")
    laptop.run("sync")
    for machine in laptop, desktop:
        machine.run("index")
        [project] = machine.json("projects")["projects"]
        assert (project["name"], project["workspace"]) == ("Store", "Clients")


def test_arranging_never_names_a_folder_that_stayed_local(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    diary = laptop.home / "hiddenfolder"
    diary.mkdir()
    laptop.run("space", "assign", diary, "local", "--yes")
    work(laptop, diary, "diary")
    work(laptop, clone(laptop, "shop", SHOP), "shop")
    laptop.run("projects", "rename", diary, "Journal")
    laptop.run("projects", "merge", diary, SHOP)
    laptop.run("projects", "rename", SHOP, "Store")
    laptop.run("sync")
    desktop.run("index")
    assert [project["name"] for project in desktop.json("projects")["projects"]] == ["Store"]
    assert "hiddenfolder" not in desktop.run("export", "-").stdout


def test_lost_checkouts_are_grouped_by_their_transcripts_and_one_command_merges_the_rest(laptop):
    pushed = "To forge.example:shop/site.git\n   1111111..2222222  main -> main"
    fetched = "From https://forge.example/shop/site\n * branch main -> FETCH_HEAD\n   11..22  main -> origin/main"
    work(laptop, "/gone/a/site", "pushed", ("git push -u origin main 2>&1", pushed))
    work(laptop, "/gone/a/site/.worktrees/fix", "worktree")
    work(laptop, "/gone/b/site", "fetched", ("cd /gone/b/site && git pull", fetched))
    work(laptop, "/gone/c/site", "upstream", ("git push upstream", pushed), ("git -C ../a push", pushed))
    work(laptop, "/gone/d/site", "wandered", ("cd ../a", ""), ("git push", pushed))
    work(laptop, "/gone/e/app", "clinic", ("git remote -v", "origin\tgit@forge.example:clinic/app.git (fetch)"))
    assert grouped(laptop) == [["clinic"], ["fetched", "pushed", "worktree"], ["upstream"], ["wandered"]]

    [offer] = laptop.json("projects")["offers"]
    assert offer["command"] in laptop.run("projects").stdout
    assert offer["command"] in laptop.run("doctor", check=False).stdout
    command = offer["command"].split()[1:]
    assert "/gone/d/site" in laptop.run(*command, check=False).stderr
    assert laptop.json(*command, "--yes")["id"] == offer["into"]
    assert grouped(laptop) == [["clinic"], ["fetched", "pushed", "upstream", "wandered", "worktree"]]
    assert not laptop.json("projects")["offers"]


def test_a_transcript_that_is_copied_to_another_machine_stays_in_its_project(machines):
    laptop, desktop = machines.paired("laptop", "desktop")
    shop = clone(laptop, "shop", SHOP)
    work(laptop, shop, "shop")
    projects = by_id(laptop)
    shutil.rmtree(shop)
    shutil.copytree(laptop.home / ".claude/projects", desktop.home / ".claude/projects")
    desktop.run("index")
    laptop.run("sync")
    for machine in laptop, desktop:
        machine.run("index")
        assert by_id(machine) == projects
