import subprocess

import pytest

from index.core.project_overrides import DEFAULT, Workspace
from index.core.projects import Projects
from tests.support.agents import Session, checkout
from tests.support.machines import Machines
from tests.support.transcripts import write_session


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("projects"))
    yield machines.paired("laptop", "desktop")
    machines.close()


def work_in(machine, folder, words):
    folder.mkdir(exist_ok=True)
    write_session(machine.home, "claude", [("user", words), ("assistant", "Done.")], session=words, cwd=str(folder))
    machine.run("index")
    return folder


def listed(machine, *flags):
    return {project["name"]: project for project in machine.json("projects", *flags)["projects"]}


def sessions_of(machine, project):
    return sorted(session["session"] for session in machine.json("sessions", "--project", project)["sessions"])


def test_a_merge_and_a_name_reach_the_other_machine_and_can_be_undone(pair):
    laptop, desktop = pair
    work_in(laptop, laptop.home / "drafts", "first")
    work_in(desktop, desktop.home / "thesis", "second")
    laptop.run("sync")
    laptop.run("projects", "merge", "drafts", "thesis")
    laptop.run("projects", "rename", "thesis", "Диплом")
    desktop.run("sync")

    assert sessions_of(desktop, "диплом") == sessions_of(desktop, "drafts") == ["first", "second"]
    assert listed(desktop)["Диплом"]["machines"] == ["desktop", "laptop"]
    Session(laptop, laptop.home / "drafts").run("broadcast", "One project now")
    assert Session(desktop, desktop.home / "thesis").inbox("--wait") == ["One project now"]
    desktop.run("rebuild")
    assert listed(desktop)["Диплом"]["sessions"] == 2

    assert sorted(one["name"] for one in desktop.json("projects", "split", "Диплом")["projects"]) == [
        "drafts",
        "thesis",
    ]


def test_history_follows_a_moved_folder(pair):
    laptop, _ = pair
    moved = work_in(laptop, laptop.home / "old", "before").rename(laptop.home / "new")
    assert laptop.json("projects", "root", "old", moved)["root"] == str(moved)
    work_in(laptop, moved, "after")
    assert sessions_of(laptop, moved) == ["after", "before"] and "new" not in listed(laptop)


def test_history_stays_attached_when_the_remote_is_renamed_and_a_worktree_is_deleted(pair):
    laptop, _ = pair
    folder, tree = checkout(laptop, "engine"), laptop.home / "engine-tree"

    def git(*arguments):
        identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
        subprocess.run(["git", *identity, *arguments], cwd=folder, env=laptop.environment, check=True)

    git("commit", "--allow-empty", "-qm", "engine")
    git("config", "remote.origin.url", "https://example.com/acme/engine.git")
    git("worktree", "add", "-q", tree)
    work_in(laptop, tree, "worktree")
    git("worktree", "remove", tree)
    git("config", "remote.origin.url", "https://example.com/acme/motor.git")
    work_in(laptop, folder, "renamed")
    assert sessions_of(laptop, folder) == ["renamed", "worktree"]


def test_a_merge_never_changes_where_sessions_go(pair):
    laptop, desktop = pair
    secret, shared = checkout(laptop, "secret"), work_in(laptop, checkout(laptop, "shared"), "open")
    laptop.run("space", "assign", secret, "local")
    laptop.run("projects", "merge", secret, shared)
    work_in(laptop, secret, "hidden")
    work_in(laptop, shared, "public")
    desktop.run("sync")
    assert sessions_of(laptop, shared) == ["hidden", "open", "public"]
    assert sessions_of(desktop, "shared") == ["open", "public"]
    assert "secret" not in desktop.run("projects", "--json").stdout


def test_deleting_erases_nothing(pair):
    laptop, _ = pair
    work_in(laptop, laptop.home / "spike", "wombat")
    assert "Nothing was erased (1 session)" in laptop.run("projects", "delete", "spike").stdout
    assert "spike" not in listed(laptop) and "spike" in listed(laptop, "--all") and laptop.hits("wombat")


def test_a_workspace_has_a_line_of_its_own(pair):
    laptop, desktop = pair
    laptop.run("workspaces", "create", "Research")
    laptop.run("projects", "create", "Reading list", "--workspace", "research")
    assert "taken" in laptop.run("projects", "create", "reading LIST", check=False).stderr
    laptop.run("broadcast", "A new paper", "--project", "reading list")
    laptop.run("broadcast", "Unrelated", cwd=(other := checkout(laptop, "other")))
    laptop.run("workspaces", "rename", "Research", "Study")
    desktop.run("sync")

    assert [event["text"] for event in desktop.json("line", "--workspace", "study")["events"]] == ["A new paper"]
    assert "A new paper" not in laptop.run("line", cwd=other).stdout
    assert "Reading list" in laptop.json("workspaces", "delete", "Study")["projects"]
    assert "A new paper" in laptop.run("line", cwd=other).stdout
    assert "default" in laptop.run("workspaces", "delete", "default", check=False).stderr


def test_workspaces_merged_into_each_other_offline_leave_the_default():
    one, other = Workspace(b"1" * 16, "one"), Workspace(b"2" * 16, "other")
    known = [DEFAULT, one._replace(merged_into=other.id), other._replace(merged_into=one.id)]
    assert list(Projects([], b"me", lambda device: device, [], known).workspaces) == [DEFAULT.id]
