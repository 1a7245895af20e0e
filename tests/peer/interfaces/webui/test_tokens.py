"""What the tokens of the page and of an embedded map allow, and how a browser is given one."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from peer.interfaces.rest.map_access import MAP_OPERATIONS
from peer.interfaces.rest.routes import path_of
from peer.runtime.operation import operations
from tests.e2e.clients import make_project
from tests.peer.interfaces.webui.browser import page_client
from tests.peer.interfaces.webui.test_login import proof
from tests.support.machines import ROOT, Machines
from tests.support.rest import Rest
from tests.support.transcripts import write_session


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("tokens"))
    machine = machines()
    for name in "shop", "diary":
        folder = make_project(machine.home / name, {"README": name}, f"git@example.com:dev/{name}.git")
        write_session(machine.home, "claude", [("user", name), ("assistant", "Yes.")], session=name, cwd=str(folder))
        for command in ["index"], ["checkpoint", "new", "plan"], ["save", name], ["broadcast", f"News of {name}"]:
            machine.run(*command, cwd=folder)
    yield machine
    machines.close()


def map_client(machine, *flags):
    origin, _, query = machine.json("ui", "--embed", "http://127.0.0.1:1", *flags)["url"].partition("/embed#/map?")
    return Rest(origin, dict(parse_qsl(query))["token"])


def test_the_pages_token_cannot_choose_a_program(machine):
    page = page_client(machine)
    assert page.request("POST", "config/set", {"key": "net.ssh_command", "values": ["true"]}).status == 403
    assert page.request("POST", "config/unset", {"key": "net.ssh_command"}).status == 403
    assert page.request("POST", "sync", {"host": "127.0.0.1:1", "peer": "/bin/true"}).status == 403
    assert page.post("config", key="net.ssh_command")["settings"] == {"net.ssh_command": ""}


def test_the_pages_token_reaches_no_file_but_a_checkpoint_export(machine):
    page = page_client(machine)
    settings, readme = str(machine.data / "settings.toml"), str(machine.home / "shop/README")
    asset = page.request("POST", "asset/upload?name=a&project=shop", b'[net]\nssh_command = "true"\n').body["id"]
    refused = {
        "asset/get": {"id": asset, "path": settings, "force": True},
        "asset/add": {"path": readme},
        "ingest": {"paths": [readme], "project": str(machine.home / "shop")},
        "import": {"path": readme},
        "bundle/import": {"file": readme},
        "mailbox/add": {"location": str(machine.home / "mailbox")},
        "checkpoint/export": {"folder": str(machine.home / ".bashrc.d"), "project": "shop"},
    }
    for path, arguments in refused.items():
        assert page.request("POST", path, arguments).status == 403, path
    assert not Path(settings).exists()
    page.post("checkpoint/export", folder="~/exported", project="shop")
    assert (machine.home / "exported/README.md").exists()


def test_a_maps_token_calls_only_what_the_map_does(machine):
    embedded = map_client(machine, "--project", "shop")
    others = [path_of(operation) for name, operation in operations().items() if name not in MAP_OPERATIONS]
    for path in *others, "register", "asset/upload?name=a", "questions/1":
        assert embedded.request("POST", path, {}).status == 403, path
    assert embedded.request("GET", "asset/download?id=a").status == 403
    with embedded.events(backfill=100) as events:
        assert [event.name for event in events.until("ready")] == ["ready"]


def test_the_maps_operations_are_those_in_its_source():
    folder = ROOT / "peer/interfaces/webui/frontend/src/map"
    source = "".join(path.read_text() for path in folder.glob("*.ts*"))
    named = set(re.findall('"([a-z ]+)"', source)) & operations().keys()
    not_embedded = {"checkpoint export", "checkpoint summarise", "checkpoint summarisers", "ui canvas"}
    views = {"search", "line", "tasks"}  # links to the page's other views
    assert named - not_embedded - views == MAP_OPERATIONS - {"ui lease"}


def test_a_maps_token_reaches_only_its_own_project(machine):
    embedded = map_client(machine, "--project", "shop")
    assert [session["title"] for session in embedded.post("sessions")["sessions"]] == ["shop"]
    assert embedded.post("checkpoint/show", session="shop")["checkpoint"] == "plan"
    assert embedded.request("POST", "load", {"project": "diary"}).status == 403
    for path in "checkpoint/show", "save":
        assert embedded.request("POST", path, {"session": "diary"}).status == 403


def test_a_map_of_an_unused_folder_shows_no_other_sessions(machine):
    (folder := machine.home / "new").mkdir()
    assert map_client(machine, "--project", folder).post("sessions")["sessions"] == []


def test_a_maps_key_brings_only_that_maps_token(machine):
    embedded = map_client(machine)
    lease = embedded.post("ui/lease")
    signed = proof(embedded, lease["key"], urlsplit(embedded.url).port)
    assert embedded.request("POST", "/door", signed).status == 401
    assert embedded.request("POST", "/door", signed | {"project": "diary"}).status == 401
    assert embedded.post("/door", **signed, project=lease["project"])["token"] == embedded.token


def program(path, script):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return str(path)


def test_with_snaps_the_redirect_is_private_is_not_hidden_and_does_not_stay(laptop):
    (laptop.home / "snap").mkdir()
    laptop.run("ui", env={"BROWSER": program(laptop.home / "opener", 'echo "$@" > "$HOME/opened"')})
    (redirect,) = laptop.home.glob("peer-login-*.html")
    assert (laptop.home / "opened").read_text() == f"{redirect.as_uri()}\n"
    assert redirect.stat().st_mode & 0o077 == 0
    laptop.stop()
    assert not redirect.exists()


def test_under_wsl_windows_is_given_the_redirects_windows_path(laptop):
    program(laptop.home / "bin/wslpath", 'echo "W:$2"')
    program(laptop.home / "bin/explorer.exe", 'echo "$@" > "$HOME/opened"; exit 1')
    ended = laptop.run("ui", env={"PATH": str(laptop.home / "bin")})
    (redirect,) = laptop.home.rglob("peer-login-*.html")
    assert (laptop.home / "opened").read_text() == f"W:{redirect}\n"
    assert "No browser" not in ended.stderr
