import os
import shutil
import subprocess
from pathlib import Path

import pytest

from crdt.errors import BadArguments
from crdt.sessions import Place
from peer.memory.capture_settings import CaptureSettings
from peer.memory.places import place_of, with_recorded_remote
from peer.memory.project_patterns import ProjectPatterns, resolved_pattern
from peer.memory.ssh_aliases import host_behind
from peer.runtime.settings import BadSettings, Settings


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    folder = tmp_path / "home"
    (folder / ".ssh").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(folder))
    for name in "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("peer.memory.places.PLACE_SECONDS", 1e-9)
    return folder


def git(folder, *arguments):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *identity, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def repository(folder, url="https://forge.example/acme/api.git"):
    folder.mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", folder.name)
    git(folder, "remote", "add", "origin", url)
    return str(folder)


def test_a_remote_is_rewritten_by_an_included_file_and_then_by_ssh(home):
    api = repository(home / "work/api", "w:api.git")
    (home / ".gitconfig").write_text('[includeIf "gitdir:~/work/"]\n path = work.inc\n')
    assert place_of(api).remote == ""

    (home / "work.inc").write_text('[url "git@forge-work:acme/"]\n insteadOf = w:\n[url "x"]\n insteadOf = w\n')
    assert place_of(api).remote == "forge-work/acme/api"

    (home / ".ssh/config").write_text("Host forge-work\n HostName forge.example\n")
    assert place_of(api).remote == "forge.example/acme/api"


def test_the_remote_as_written_is_kept_and_still_matches(home):
    (home / ".ssh/config").write_text("Host forge-work\n HostName forge.example\n")
    aliased = place_of(repository(home / "api", "git@forge-work:acme/api.git"))
    direct = place_of(repository(home / "clone"))
    assert aliased.remote_alias == "forge-work/acme/api"
    assert direct.remote_alias == ""
    assert ProjectPatterns(("forge-work/acme/*",)).cover(aliased)
    assert ProjectPatterns(("forge.example/acme/*",)).cover(aliased)
    assert ProjectPatterns(("git@forge-work:acme/a?i.git",)).cover(direct)
    assert with_recorded_remote(Place("/gone"), "git@forge-work:acme/api.git").remote == direct.remote


def test_an_ssh_alias_does_not_apply_to_https(home):
    (home / ".ssh/config").write_text("Host forge.example\n HostName other.example\n")
    assert place_of(repository(home / "api")).remote == "forge.example/acme/api"


SSH_CONFIG = """
Include {home}/.ssh/conf.d/*
Host *-work !old-work  # a comment
    HostName=forge.example
Host short
    hostname "%h.corp.example"
Match originalhost matched,other user git
    HostName matched.example
Host first
    HostName first.example
Host first second
    HostName second.example
Host guarded
    Include {home}/.ssh/guarded
"""


@pytest.mark.skipif(not shutil.which("ssh"), reason="needs ssh")
@pytest.mark.parametrize(
    "alias", ["a-work", "old-work", "short", "matched", "first", "second", "inner", "guarded", "x"]
)
def test_aliases_are_resolved_as_ssh_resolves_them(home, alias):
    (home / ".ssh/conf.d").mkdir()
    (home / ".ssh/conf.d/one").write_text("Host inner\n HostName inner.example\n")
    (home / ".ssh/guarded").write_text("Host *\n HostName guarded.example\n")
    (home / ".ssh/config").write_text(SSH_CONFIG.format(home=home))
    printed = subprocess.check_output(["ssh", "-F", home / ".ssh/config", "-G", f"git@{alias}"], text=True)
    assert f"hostname {host_behind(alias, 'git')}" in printed.splitlines()


def test_match_exec_is_never_run(home):
    config = f'Match exec "touch {home}/ran"\n HostName lan.example\nHost work\n HostName forge.example\nInclude config'
    (home / ".ssh/config").write_text(config)
    assert host_behind("work") == "forge.example"
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    ("options", "host"),
    [
        ("HostName localhost\nPort 2201", "client"),
        ("HostName 127.0.0.1\nHostKeyAlias git.client.example", "git.client.example"),
        ("HostName 10.0.0.5\nProxyJump bastion", "client"),
        ("HostName git\nProxyCommand nc %h %p", "client"),
        ("HostName git.client.example\nProxyJump bastion", "git.client.example"),
        ("HostName 10.0.0.5", "10.0.0.5"),
    ],
)
def test_the_end_of_a_tunnel_does_not_name_a_host(home, options, host):
    (home / ".ssh/config").write_text(f"Host client\n{options}\n")
    assert host_behind("client") == host


def test_only_a_folder_whose_checkout_is_gone_is_missing(home):
    api = repository(home / "api")
    git(api, "worktree", "add", home / "tree")
    assert not place_of(str(home)).missing
    assert not place_of(f"{api}/deleted/subfolder").missing
    assert not place_of(f"{api}/.claude/worktrees/deleted").missing
    assert not place_of(str(home / "tree")).missing

    shutil.rmtree(api)
    assert place_of(api).missing
    assert place_of(str(home / "tree")).missing
    assert place_of(str(home / "tree")).main_root == api


def test_an_unreadable_folder_is_missing(home, monkeypatch):
    real_open = os.open

    def refuse(path, *arguments):
        if "diary" in str(path):
            raise PermissionError
        return real_open(path, *arguments)

    diary = Path(repository(home / "api"), "diary")
    diary.mkdir()
    monkeypatch.setattr(os, "open", refuse)  # permissions would not stop root
    assert place_of(str(diary)).missing


@pytest.mark.parametrize("name", ["x", "my [old] work", "what?", "it's"])
@pytest.mark.parametrize(
    "spelling",
    ["~/@", "~/@/", "~/@/*", "~/@/**", "~/@/**/*", "$HOME/@", "${HOME}/@/*", '"~/@"', '"$HOME"/"@"', "~/link"],
)
def test_a_folder_is_understood_in_every_spelling(home, name, spelling):
    (home / name / "inner").mkdir(parents=True)
    (home / "link").symlink_to(home / name)
    patterns = ProjectPatterns((spelling.replace("@", name),))
    for folder in home / name, home / name / "inner", home / "link/inner":
        assert patterns.cover(place_of(str(folder)))
    for folder in home, home / f"{name}2", home / "my o work", home / "whats":
        assert not patterns.cover(place_of(str(folder)))


def test_a_wildcard_follows_the_links_that_it_matches(home):
    api = repository(home / "disk/api")
    (home / "clients").mkdir()
    (home / "clients/api").symlink_to(api)
    assert ProjectPatterns(("~/clients/*",)).cover(place_of(api))
    assert ProjectPatterns(("~/d*/api",)).cover(place_of(api))


def test_a_relative_folder_is_resolved_or_refused(home):
    repository(home / "clients/api")
    assert resolved_pattern("../x/*", str(home / "clients")) == f"{home}/x/*"
    assert resolved_pattern("clients", str(home)) == f"{home}/clients"
    assert resolved_pattern("api", str(home / "clients")) == "api"
    with pytest.raises(BadArguments, match="relative"):
        resolved_pattern("./x", "")
    with pytest.raises(BadArguments, match="variable"):
        resolved_pattern("$WORK/x", str(home))

    (home / "settings.toml").write_text('[capture]\nexclude = ["./x"]\n')
    with pytest.raises(BadSettings, match="relative"):
        Settings(home / "settings.toml")(CaptureSettings)


def test_an_exclusion_is_resolved_for_the_caller(machines):
    laptop = machines("laptop")
    laptop.run("config", "set", "capture.exclude", "./clients/*", "diary", cwd=laptop.home)
    assert Settings(laptop.data / "settings.toml")(CaptureSettings).exclude == (f"{laptop.home}/clients/*", "diary")
    assert "variable" in laptop.run("config", "set", "capture.exclude", "$WORK/x", check=False).stderr
