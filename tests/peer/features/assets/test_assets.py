import hashlib
import os
import random
import zlib

import pytest

from crdt.assets import MAX_ASSET, PIECE_BYTES
from tests.e2e.clients import make_project
from tests.support.agents import Session, checkout
from tests.support.machines import Machines, eventually
from tests.support.mcp import Agent
from tests.support.remains import remains
from tests.support.rest import Rest

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def pdf(text):
    """Return a page whose text is compressed, as it is in most PDFs."""
    stream = zlib.compress(f"BT /F 8 Tf 20 700 Td ({text}) Tj ET".encode())
    page = b"/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page%s>>" % page,
        b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(stream), stream),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF\n"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    machines = Machines(tmp_path_factory.mktemp("pair"))
    yield machines.paired("laptop", "desktop")
    machines.close()


def add(machine, folder, name, content, *flags):
    (folder / name).write_bytes(content)
    return machine.json("asset", "add", name, *flags, cwd=folder)


def fetched(machine, id_):
    eventually(lambda: not machine.run("asset", "get", id_, "fetched", "--force", check=False).returncode)
    return (machine.home / "fetched").read_bytes()


def test_a_file_is_stored_once_reaches_the_other_machine_and_is_forgotten_on_both(pair):
    laptop, desktop = pair
    shop, reader = checkout(laptop, "shop"), Session(desktop, checkout(desktop, "shop"))
    content = random.Random(1).randbytes(3 * PIECE_BYTES + 7) + b"quokkabytes"
    with Rest.of(desktop).events(project="https://example.com/dev/shop") as events:
        model = add(laptop, shop, "model.bin", content)
        assert events.next("asset")["title"] == "model.bin"
    assert model["sha256"] == hashlib.sha256(content).hexdigest()
    assert not model["repeated"]
    before = laptop.json("status")["fingerprint"]
    again = add(laptop, shop, "copy.bin", content)
    assert (again["id"], again["repeated"], laptop.json("status")["fingerprint"]) == (model["id"], True, before)
    spec = add(laptop, shop, "spec.pdf", pdf("Refunds are paid in quokkacoins"))

    assert fetched(desktop, model["id"]) == content
    (hit,) = eventually(lambda: desktop.hits("quokkacoins", "--kind", "asset", "--project", "shop"))
    assert (hit["id"], hit["title"], hit["snippet"]) == (spec["id"], "spec.pdf", "Refunds are paid in quokkacoins")
    reader.run("asset", "get", "spec.pdf")
    assert "exists already" in reader.run("asset", "get", "spec.pdf", check=False).stderr
    assert "quokkacoins" in reader.run("show", spec["id"]).stdout
    reader.run("asset", "note", spec["id"], "Only refunds matter")
    laptop.run("sync")
    uses = [
        (use["agent"], use["machine"], use["note"]) for use in laptop.json("asset", "show", spec["id"])["processed"]
    ]
    assert uses == [("claude", "desktop", ""), ("claude", "desktop", "Only refunds matter")]
    assert "processed by claude" in laptop.run("asset", "list", cwd=shop).stdout

    desktop.run("forget", model["id"], spec["id"], "--yes")
    for machine in pair:
        eventually(lambda machine=machine: not remains(machine, "quokka"))
        assert machine.json("asset", "list", "--project", "shop")["assets"] == []
    assert fetched(laptop, add(laptop, shop, "model.bin", content)["id"]) == content


def test_no_secret_is_stored_unless_the_person_says_so(pair):
    laptop, desktop = pair
    vault = checkout(laptop, "vault")
    before = b"caf\xe9\r\n" + b"a line\n" * ((1 << 20) // 7 - 2)  # so that the secret straddles two blocks
    log = add(laptop, vault, "run.log", before + f"{TOKEN} end\r\n".encode())
    assert log["redacted"] == 1
    assert "first 1,000,000" in log["remark"]
    assert fetched(desktop, log["id"]) == before + b"[REDACTED:github-token] end\r\n"
    hiding = {"a.pdf": pdf(f"use {TOKEN}"), "a.txt": TOKEN.encode("utf-16"), "a.db": f"\0 {TOKEN}".encode()}
    for name, content in hiding.items():
        (vault / name).write_bytes(content)
        assert "holds a secret" in laptop.run("asset", "add", name, cwd=vault, check=False).stderr
    assert not remains(laptop, TOKEN)

    kept = laptop.json("asset", "add", "a.pdf", "--verbatim", cwd=vault)
    assert fetched(desktop, kept["id"]) == hiding["a.pdf"]
    assert "use [REDACTED:github-token]" in desktop.run("show", kept["id"]).stdout


def test_a_forgotten_secret_is_masked_in_text_and_takes_other_bytes_with_it(pair):
    laptop, desktop = pair
    folder, secret = checkout(laptop, "keys"), "wombatsesame"
    plain = add(laptop, folder, "door.txt", f"say {secret} twice".encode())
    gone = [
        add(laptop, folder, "door.pdf", pdf(f"say {secret}")),
        add(laptop, folder, "split.bin", bytes(PIECE_BYTES - 4) + secret.encode()),
    ]
    clean = add(laptop, folder, "clean.pdf", pdf("Nothing to hide"))
    laptop.run("sync")
    assert "loses its bytes" in desktop.run("forget", "--secret", "--yes", input=secret).stdout
    laptop.run("sync")

    assert fetched(laptop, plain["id"]) == b"say ************ twice"
    assert fetched(laptop, clean["id"]) == pdf("Nothing to hide")
    for asset in gone:
        assert "were erased" in laptop.run("asset", "get", asset["id"], check=False).stderr
    assert "say ************" in laptop.run("show", gone[0]["id"]).stdout
    assert "forgotten" in laptop.run("asset", "add", "door.pdf", "--verbatim", cwd=folder, check=False).stderr
    assert not remains(desktop, secret)


def test_rest_takes_and_gives_bytes_but_names_no_file_and_serves_no_markup(pair):
    laptop, _ = pair
    rest = Rest.of(laptop).register("chatgpt", project="https://example.com/dev/site")
    page = b"<script>alert(1)</script>"
    sent = rest.request("POST", "asset/upload?name=../..%2Fa%22%0D%0Ab.html", page).body
    assert (sent["name"], sent["project"], sent["agent"]) == ('a" b.html', "site", "chatgpt")
    response = rest.open("GET", f"asset/download?id={sent['id']}").getresponse()
    assert response.read() == page
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"] == "attachment; filename*=UTF-8''a%22%20b.html"
    assert [use["agent"] for use in rest.get("asset/list")["assets"][0]["processed"]] == ["chatgpt"]

    (own := laptop.home / "own.txt").write_text("private")
    assert rest.request("POST", "asset/add", {"path": str(own)}).status == 403
    assert rest.request("POST", "asset/get", {"id": sent["id"], "path": str(own), "force": True}).status == 403
    assert rest.request("POST", "asset/upload?name=a&verbatim=true", page).status == 403
    assert rest.request("POST", "asset/upload?name=a", b"", {"Content-Length": str(MAX_ASSET + 1)}).status == 413


def test_an_agents_tool_stays_inside_its_project(pair):
    laptop, _ = pair
    folder = checkout(laptop, "tools")
    agent = Agent(laptop, cwd=folder)
    for path in folder / "plan.md", folder / ".env", laptop.home / "outside":
        path.write_text("Ship on Friday")
    (folder / "link").symlink_to(laptop.home / "outside")

    id_ = agent.call("asset", path="plan.md").split("Asset ")[1][:12]
    assert "Ship on Friday" in agent.call("show", id=id_)
    agent.call("asset", id=id_, path="out/plan.md", note="It names a day")
    assert (folder / "out/plan.md").read_text() == "Ship on Friday"
    assert "It names a day" in agent.call("asset")
    for path in ".env", "link", "../outside":
        assert "outside the project" in agent.call("asset", path=path, fails=True)
    assert "outside the project" in agent.call("asset", id=id_, path=".git/hooks/pre-commit", fails=True)


def test_an_agents_tool_attaches_nothing_that_git_ignores(pair):
    laptop, _ = pair
    folder = make_project(
        laptop.home / "ignoring", {".gitignore": "*.pem\nvendor/\n", "plan.md": "Ship"}, "git@h:i.git"
    )
    make_project(folder / "vendor/inner", {"tracked.txt": "private"})
    make_project(folder / "nested", {".gitignore": "local.txt\n"})
    for name in "key.pem", "nested/local.txt", "nested/draft.txt":
        (folder / name).write_text(name)
    (folder / "link.txt").symlink_to("key.pem")
    agent = Agent(laptop, cwd=folder)

    for path in "key.pem", "link.txt", "vendor/inner/tracked.txt", "nested/local.txt":
        assert "git ignores" in agent.call("asset", path=path, fails=True)
    for path in "plan.md", "nested/draft.txt":
        assert "Asset " in agent.call("asset", path=path)


@pytest.mark.parametrize(
    ("name", "saved_as"),
    [
        ("minutes.md", "minutes.md"),
        ("Chart.PNG", "Chart.PNG"),
        (".bash_profile", "bash_profile.asset"),
        ("CLAUDE.md", "CLAUDE.md.asset"),
        ("claude.local.md", "claude.local.md.asset"),
        ("AGENTS.override.md", "AGENTS.override.md.asset"),
        ("requirements-dev.txt", "requirements-dev.txt.asset"),
        ("conftest.py", "conftest.py.asset"),
        ("Makefile", "Makefile.asset"),
        ("--checkpoint=1.pdf", "checkpoint=1.pdf.asset"),
    ],
)
def test_a_senders_name_is_kept_only_if_no_program_acts_on_it(pair, tmp_path, name, saved_as):
    laptop, _ = pair
    folder = checkout(laptop, tmp_path.name)
    id_ = laptop.json("asset", "add", "-", f"--name={name}", input=f"Text of {name}", cwd=folder)["id"]
    (folder / "tool").mkdir()

    saved = laptop.json("asset", "get", id_, cwd=folder)
    Agent(laptop, cwd=folder).call("asset", id=id_, path="tool")
    chosen = laptop.json("asset", "get", id_, tmp_path / name)

    assert saved["path"] == str(folder / saved_as)
    assert saved["renamed"] == (name != saved_as)
    assert [path.name for path in (folder / "tool").iterdir()] == [saved_as]
    assert chosen["path"] == str(tmp_path / name)
    assert not chosen["renamed"]


def test_odd_files_and_a_workspaces_assets(pair):
    laptop, _ = pair
    inside, outside = checkout(laptop, "inside"), checkout(laptop, "apart")
    laptop.run("workspaces", "create", "team")
    laptop.run("projects", "create", "inside", "--root", inside, "--workspace", "team")
    notes = add(laptop, outside, "notes.txt", "Größe: 漢字\r\n".encode("utf-16"), "--workspace", "team")
    assert laptop.json("show", notes["id"])["events"][1]["text"] == "Größe: 漢字"
    for folder, seen in (inside, ["notes.txt"]), (outside, []):
        assert [asset["name"] for asset in laptop.json("asset", "list", cwd=folder)["assets"]] == seen
        assert [event["title"] for event in laptop.json("line", "--kind=asset", "--project", folder)["events"]] == seen

    assert fetched(laptop, add(laptop, outside, "empty", b"")["id"]) == b""
    piped = laptop.json("asset", "add", "-", "--name", "piped.txt", input="From a pipe\n")
    assert laptop.run("asset", "get", piped["id"], "-").stdout == "From a pipe\n"
    assert "damaged" in add(laptop, outside, "cut.pdf", pdf("Cut short")[:60])["remark"]
    os.mkfifo(outside / "pipe")
    with (outside / "huge").open("wb") as file:
        file.truncate(MAX_ASSET + 1)
    for name, cause in ("pipe", "not a file"), (".", "not a file"), ("missing", "No such"), ("huge", "256 MiB"):
        assert cause in laptop.run("asset", "add", name, cwd=outside, check=False).stderr


def test_a_local_projects_asset_stays_until_its_history_is_published(pair):
    laptop, desktop = pair
    diary, content = checkout(laptop, "diary"), b"Dear diary\n" * 60_000
    laptop.run("space", "assign", diary, "local")
    entry = add(laptop, diary, "entry.txt", content)
    aside = add(laptop, diary, "aside.txt", b"Dear workspace", "--workspace", "default")
    desktop.run("sync")
    assert not {entry["id"], aside["id"]} & {asset["id"] for asset in desktop.json("asset", "list")["assets"]}

    laptop.run("space", "assign", diary, "personal", "--history")
    assert fetched(desktop, entry["id"]) == content
