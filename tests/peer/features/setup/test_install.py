import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from peer import agents
from peer.agents.wiring import Role
from peer.features.setup.installer import Installer
from peer.features.setup.layout import candidates
from tests.e2e.clients import make_project
from tests.support.machines import eventually

WIRED = [agent for agent in agents.every() if agent.wiring]
SETTINGS = '\ufeff{\r\n  // mine\r\n  "hooks": {\r\n    "Stop": [{"hooks": [{"command": "notify"}]}]\r\n  }\r\n}\r\n'


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "a home"))
    home.mkdir()
    return home


def installer(home, dry_run=False, data=".peer", **environment):
    return Installer(home / data, {"PATH": os.defpath, **environment}, dry_run=dry_run)


def tree(home):
    paths = (path for path in home.rglob("*") if ".peer" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def actions(changes):
    return {file.action for change in changes for file in change.files}


@pytest.mark.parametrize("agent", WIRED, ids=lambda agent: agent.name)
def test_each_agent_is_wired_once_and_unwired_without_a_trace(home, agent):
    candidates(agent.wiring.home, {})[0].mkdir(parents=True, exist_ok=True)
    before = tree(home)

    assert actions(installer(home, dry_run=True).install([agent.name], set(Role))) == {"created"}
    assert tree(home) == before
    assert not (home / ".peer").exists()
    assert actions(installer(home).install([agent.name], set(Role))) == {"created"}
    assert actions(installer(home).install([agent.name], set(Role))) == {"unchanged"}
    installer(home).uninstall([])
    assert tree(home) == before


def test_comments_line_ends_mode_and_links_survive(home):
    real = write(home / "dotfiles/claude.json", SETTINGS)
    real.chmod(0o640)
    (home / ".claude").mkdir()
    (link := home / ".claude/settings.json").symlink_to(real)

    installer(home).install([], set(Role))

    text = real.read_bytes().decode()
    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
    assert text.startswith("\ufeff{\r\n  // mine")
    assert "notify" in text
    assert "hook claude" in text
    assert text.count("\n") == text.count("\r\n")
    (backup,) = (home / ".peer/backups").iterdir()
    assert backup.read_bytes().decode() == SETTINGS
    assert backup.stat().st_mode & 0o777 == 0o600
    real.write_bytes(text.replace("// mine", "// changed since").encode())
    installer(home).uninstall([])
    assert real.read_bytes().decode() == SETTINGS.replace("// mine", "// changed since")
    assert not backup.exists()


def test_files_that_are_broken_or_not_ours_are_left_alone_and_reported(laptop):
    broken = write(laptop.home / ".claude/settings.json", '{"hooks": ')
    mine = write(laptop.home / ".claude/commands/recall.md", "My own command")

    done = laptop.run("install", "--no-service", check=False)

    assert done.returncode == 1
    assert done.stdout.count("left alone") == 2
    assert "cannot be parsed" in done.stdout
    assert "peer" in json.loads((laptop.home / ".claude.json").read_text())["mcpServers"]
    laptop.run("uninstall", "--no-service", check=False)
    assert (broken.read_text(), mine.read_text()) == ('{"hooks": ', "My own command")


def test_an_entry_that_codex_has_rewritten_is_found_by_its_key(home):
    text = '[mcp_servers.peer]\ncommand = "/old/peer"\n[ui]\nx = 1\n'
    text += '[mcp_servers.peer.env]\nA = "b"\n[mcp_servers.z]\ny = 2\n'
    config = write(home / ".codex/config.toml", text)

    installer(home).install([], set(Role))

    tables = tomllib.loads(config.read_text())
    assert Path(tables["mcp_servers"]["peer"].pop("command")).is_file()
    assert tables == {"mcp_servers": {"peer": {"args": ["mcp"], "env": {"A": "b"}}, "z": {"y": 2}}, "ui": {"x": 1}}
    assert actions(installer(home).install([], set(Role))) == {"unchanged"}
    installer(home).uninstall([])
    assert tomllib.loads(config.read_text()) == {"mcp_servers": {"z": {"y": 2}}, "ui": {"x": 1}}


def test_a_shared_skill_stays_until_its_last_reader_is_disabled(home):
    for folder in ".codex", ".gemini":
        (home / folder).mkdir()
    installer(home).install([], set(Role))

    installer(home).uninstall(["codex"], disable=True)
    assert (home / ".agents/skills/peer/SKILL.md").exists()
    assert [change.agent for change in installer(home).install([], set(Role))] == ["gemini"]
    installer(home).uninstall(["gemini"], disable=True)
    assert not (home / ".agents").exists()


def test_fewer_roles_take_out_the_rest(home):
    installer(home).install(["codex"], set(Role))
    installer(home).install(["codex"], {Role.MCP})

    assert [path.name for path, content in tree(home).items() if content] == ["config.toml"]


def test_folders_named_by_variables_are_used_and_remembered(home):
    installer(home, data=".peer/other", CODEX_HOME=str(home / "work")).install(["codex"], {Role.MCP})

    server = tomllib.loads((home / "work/config.toml").read_text())["mcp_servers"]["peer"]
    assert server["args"][0] == f"PEER_HOME={home}/.peer/other"
    installer(home, data=".peer/other").uninstall([])
    assert not tree(home)


def test_wiring_is_removed_even_after_the_data_folder_was_deleted(home):
    installer(home).install(["claude", "opencode"], set(Role))
    shutil.rmtree(home / ".peer")

    installer(home).uninstall([])

    assert not any(tree(home).values())


def test_one_project_is_wired_without_showing_in_git(home):
    project = make_project(home / "shop", {".gemini/settings.json": "{}"})
    other = make_project(home / "other", {"a": ""})
    before = tree(home)

    changes = installer(home).install(["claude", "codex", "gemini"], set(Role), str(project))
    installer(home).install(["claude"], set(Role), str(other))

    assert [Path(file.path).name for change in changes for file in change.files if file.problem] == ["settings.json"]
    assert (project / ".codex/hooks.json").exists()
    assert not (home / ".claude").exists()
    assert not subprocess.check_output(["git", "--no-optional-locks", "-C", project, "status", "--porcelain"])
    installer(home).uninstall([], str(project))
    assert list(json.loads((home / ".claude.json").read_text())["projects"]) == [str(other)]
    installer(home).uninstall([])
    assert tree(home) == before


def test_doctor_tells_how_wiring_is_dead_and_uninstall_leaves_only_the_memory(laptop):
    def agent(name):
        sections = laptop.json("doctor", check=False)["sections"]
        return next(finding for section in sections for finding in section["findings"] if finding["subject"] == name)

    for folder in ".claude", ".codex", ".gemini", ".qwen", "bin":
        (laptop.home / folder).mkdir()
    (link := laptop.home / "bin/peer").symlink_to(laptop.executable)
    laptop.run("install", "claude", "codex", "gemini", "--no-service", env={"PATH": str(link.parent)})
    assert [agent(name)["state"] for name in ("claude", "codex", "qwen")] == ["wired", "untrusted", "missing"]
    assert agent("claude")["last"] is None
    laptop.run("hook", "claude", input='{"hook_event_name": "Stop"}', env={"PEER_HOOK_SECONDS": "60"})
    assert eventually(lambda: agent("claude")["hooks"].get("Stop"))

    for path, old, new in (".gemini", "10000", "10"), (".claude", str(link), "peer"):
        settings = laptop.home / path / "settings.json"
        settings.write_text(settings.read_text().replace(old, new))
    assert "`timeout` is 10, and should be 10000" in agent("gemini")["detail"]
    assert '`command` is "peer hook claude"' in agent("claude")["detail"]
    link.unlink()
    assert (agent("codex")["detail"], agent("codex")["fix"]) == (f"{link} is gone", "Run `peer install codex`.")

    laptop.run("uninstall", "--no-service")
    assert not laptop.peers()
    assert not any(tree(laptop.home).values())
    assert (laptop.data / "log.db").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="it writes a systemd unit")
def test_the_service_comes_and_goes_with_the_wiring(laptop):
    unit = laptop.home / ".config/systemd/user/peer-memory.service"
    write(laptop.home / "bin/systemctl", "#!/bin/sh\nexit 1\n").chmod(0o755)  # as where no user manager runs
    path = {"PATH": str(laptop.home / "bin")}

    laptop.run("install", "--dry-run", env=path)
    laptop.run("install", "--no-service", env=path)
    assert not unit.exists()
    laptop.run("install", env=path)
    assert str(laptop.executable) in unit.read_text()
    laptop.run("uninstall", env=path)
    assert not unit.exists()
