"""A command reaches the files that its caller can, whatever the background peer can."""

import os

import pytest

from tests.e2e.clients import make_project
from tests.support.machines import Machine, Machines
from tests.support.mcp import Agent
from tests.support.transcripts import write_session

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="a mount namespace needs root")
LEARNING = '{"key": "k", "insight": "The walrus sleeps", "ts": "2026-01-01T00:00:00Z"}\n'


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("files"))
    laptop = machines()
    laptop.shop = make_project(laptop.home / "shop", {"README": "A shop"})
    write_session(
        laptop.home,
        "claude",
        [("user", "Feed the zebra"), ("assistant", "Fed.")],
        session="first",
        cwd=str(laptop.shop),
    )
    for command in ["index"], ["checkpoint", "new", "plan"], ["save", "first"], ["asset", "add", "README"]:
        laptop.run(*command, cwd=laptop.shop)
    yield laptop
    machines.close()


@pytest.fixture
def folder(laptop, tmp_path):
    path = laptop.shop / tmp_path.name
    path.mkdir()
    return path


def sandboxed(machine, setup):
    """Return the same machine for a caller whose view of the files a shell command has changed."""
    return Machine(machine.home, prefix=["unshare", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh"])


@pytest.mark.parametrize(
    "command",
    [
        "export --format markdown {}/out",
        "export {}/out.jsonl",
        "checkpoint export {}/out",
        "view {}/out.html",
        "stats --card {}/out.svg",
        "asset get README {}/out",
        "bundle export {}/out",
        "mailbox add {}/out",
    ],
)
def test_nothing_is_written_where_the_caller_may_not_write(laptop, folder, command):
    caller = sandboxed(laptop, f"mount --bind -o ro {folder} {folder}")
    ended = caller.run(*command.format(folder).split(), cwd=laptop.shop, check=False)
    assert ended.returncode
    assert not list(folder.iterdir())


@pytest.mark.parametrize("command", ["export --format markdown", "checkpoint export"])
def test_an_export_goes_to_the_folder_that_the_caller_means(laptop, folder, tmp_path, command):
    caller = sandboxed(laptop, f"mount --bind {tmp_path} {folder}")
    caller.run(*command.split(), folder / "out", cwd=laptop.shop)
    assert any("zebra" in path.read_text() for path in (tmp_path / "out").rglob("*.md"))
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    "command",
    [
        "ingest {}/CLAUDE.md",
        "ingest {}",
        "import {}/learnings.jsonl",
        "import {}",
        "asset add {}/CLAUDE.md",
    ],
)
def test_nothing_is_read_that_is_hidden_from_the_caller(laptop, folder, command):
    (folder / "CLAUDE.md").write_text("The walrus sleeps")
    (folder / "learnings.jsonl").write_text(LEARNING)
    caller = sandboxed(laptop, f"mount -t tmpfs none {folder}")
    assert caller.run(*command.format(folder).split(), cwd=laptop.shop, check=False).returncode
    assert not laptop.hits('"walrus"')


def test_a_folder_is_not_imported_if_one_of_its_files_is_hidden(laptop, folder):
    (folder / "learnings.jsonl").write_text(LEARNING)
    caller = sandboxed(laptop, f"mount --bind /dev/null {folder}/learnings.jsonl")
    assert "learnings.jsonl cannot be read" in caller.run("import", folder, check=False).stderr


def test_the_callers_file_is_ingested_and_the_one_beneath_it_never_is(laptop, folder, tmp_path):
    (folder / "guide.md").write_text("The walrus sleeps")
    (tmp_path / "guide.md").write_text("The heron wades")
    sandboxed(laptop, f"mount --bind {tmp_path} {folder}").run("ingest", folder, cwd=laptop.shop)
    laptop.run("ingest", cwd=laptop.shop)
    assert laptop.hits('"heron"')
    assert not laptop.hits('"walrus"')


def test_a_document_that_is_hidden_from_the_caller_is_not_taken_for_removed(laptop, folder):
    (folder / "guide.md").write_text("The otter swims")
    laptop.run("ingest", folder, cwd=laptop.shop)
    sandboxed(laptop, f"mount -t tmpfs none {folder}").run("ingest", cwd=laptop.shop, check=False)
    assert laptop.hits('"otter"')


def test_a_transcript_that_only_the_caller_sees_is_imported(laptop, folder, tmp_path):
    transcript = write_session(tmp_path, "claude", [("user", "The ibis stands")], session="other", cwd=str(laptop.shop))
    caller = sandboxed(laptop, f"mount --bind {transcript.parent} {folder}")
    caller.run("import", folder / transcript.name)
    assert laptop.hits('"ibis"')


def test_the_asset_tool_has_the_files_of_the_agents_own_process(laptop, folder):
    (folder / "secret.txt").write_text("The walrus sleeps")
    caller = sandboxed(laptop, f"mount -t tmpfs -o ro none {folder}")
    agent = Agent(caller, cwd=laptop.shop)
    assert "cannot be read" in agent.call("asset", path=str(folder / "secret.txt"), fails=True)
    assert "Read-only" in agent.call("asset", id="README", path=str(folder / "saved"), fails=True)
    agent.process.communicate()
