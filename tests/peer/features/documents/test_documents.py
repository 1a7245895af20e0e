import json
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from peer.features.documents.sections import SECTION_CHARACTERS, sections_of
from tests.support.machines import eventually
from tests.support.remains import remains

GUIDE = """# Shop
Intro text.

## Testing
Run the ledger suite with the sandbox gateway.

```sh
# not a heading
make ledger
```

Releases
--------
Tag from main.
"""


def test_sections_keep_their_trail_and_whole_fences():
    assert [
        (section.trail, section.text.splitlines()[-1]) for section in sections_of(f"---\nname: shop\n---\n{GUIDE}")
    ] == [
        ((), "name: shop"),
        (("Shop",), "Intro text."),
        (("Shop", "Testing"), "```"),
        (("Shop", "Releases"), "Tag from main."),
    ]


BLOCKS = [
    "# Title",
    "### Deep",
    "word " * 90,
    "- item\n- other " * 30,
    "```\n# code\n\n" + "x\n" * 400 + "```",
    "> quote",
]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(BLOCKS), max_size=12))
def test_no_word_is_lost_and_no_fence_is_cut(blocks):
    sections = list(sections_of("\n\n".join(blocks)))
    body = [word for block in blocks if not block.startswith("#") for word in block.split()]
    assert [word for section in sections for word in section.text.split()] == body
    assert all(section.text.count("```") % 2 == 0 for section in sections)
    assert all(len(section.text) <= SECTION_CHARACTERS for section in sections)


def test_instructions_are_taken_in_on_first_use_and_once_across_machines(machines):
    laptop, desktop = machines("laptop"), machines("desktop")
    (project := laptop.home / "shop").mkdir()
    subprocess.run(["git", "init", "-q"], cwd=project, check=True, env=laptop.environment)
    subprocess.run(["git", "remote", "add", "origin", "https://example.com/shop"], cwd=project, env=laptop.environment)
    (project / "CLAUDE.md").write_text(GUIDE)
    shutil.copytree(project, clone := desktop.home / "clone")
    (clone / "CLAUDE.md").write_bytes(GUIDE.replace("\n", "\r\n").encode("utf-8-sig"))
    (laptop.home / "private.md").write_text("a privateword")
    (project / "AGENTS.md").symlink_to(laptop.home / "private.md")

    def hook(event, session, **more):
        payload = {"hook_event_name": event, "session_id": session, "cwd": str(project), **more}
        return laptop.run("hook", "codex", input=json.dumps(payload)).stdout

    laptop.run("config", "set", "documents.inject", "true")
    hook("SessionStart", "one", source="startup")
    eventually(lambda: laptop.hits("ledger"))
    assert not laptop.hits("privateword")
    assert "make ledger" in eventually(lambda: hook("UserPromptSubmit", "one", prompt="ledger suite sandbox gateway"))
    assert not hook("UserPromptSubmit", "one", prompt="paint the fence green")

    assert desktop.json("ingest", cwd=clone)["files"] == [
        {"path": "CLAUDE.md", "state": "new", "sections": 3, "problem": ""}
    ]
    laptop.pair_with(desktop)
    laptop.run("sync")
    (hit,) = desktop.hits("ledger")
    assert desktop.json("show", hit["id"])["events"][0]["text"].count("make ledger") == 1

    fingerprint = laptop.json("status")["fingerprint"]
    (project / "CLAUDE.md").touch()
    assert laptop.json("ingest", cwd=project)["files"][0]["state"] == "unchanged"
    assert laptop.json("status")["fingerprint"] == fingerprint

    (project / "CLAUDE.md").write_text(GUIDE.replace("Tag from main", "Tag from trunk"))
    (project / "docs").mkdir()
    (project / "docs/design.md").write_text("Pelicans carry the mail.")
    (project / "docs/binary.md").write_bytes(b"\xff\xfe\x00")
    assert "not UTF-8" in laptop.run("ingest", "docs", cwd=project, check=False).stdout
    assert laptop.hits("pelicans")
    (project / "docs/design.md").unlink()
    assert [file["state"] for file in laptop.json("ingest", cwd=project)["files"]] == ["changed", "removed"]
    assert not laptop.hits("pelicans")
    assert ["trunk" in hit["snippet"] for hit in laptop.hits("Tag from")] == [True]


@pytest.mark.parametrize("replaced", [".claude/CLAUDE.md", ".claude"])
async def test_a_file_that_becomes_a_link_out_of_the_project_is_not_followed(local, replaced):
    laptop = await local()
    for name, text in ("shop", GUIDE), ("private", "a privateword"):
        (laptop.home / name / ".claude").mkdir(parents=True)
        (laptop.home / name / ".claude/CLAUDE.md").write_text(text)
    await laptop("ingest --project shop")
    (laptop.home / "shop" / replaced).rename(laptop.home / "aside")
    (laptop.home / "shop" / replaced).symlink_to(laptop.home / "private" / replaced)

    assert [file["state"] for file in (await laptop("ingest --project shop"))["files"]] == ["removed"]
    assert not await laptop.found("privateword")


async def test_forgetting_a_project_leaves_no_name_of_its_documents(local):
    laptop = await local()
    (laptop.home / "shop").mkdir()
    (laptop.home / "shop/zanzibar.md").write_text(GUIDE)
    await laptop("ingest shop/zanzibar.md --project shop")
    assert remains(laptop, "zanzibar")

    await laptop("forget --project shop --yes")

    assert not remains(laptop, "zanzibar")


async def test_a_document_is_still_followed_after_one_section_is_forgotten(local):
    laptop = await local()
    (laptop.home / "shop").mkdir()
    (laptop.home / "shop/design.md").write_text(GUIDE)
    await laptop("ingest shop/design.md --project shop")
    await laptop("forget --yes", *await laptop.found("ledger"))

    (laptop.home / "shop/design.md").write_text(GUIDE.replace("Tag from main", "Tag from trunk"))
    await laptop("ingest --project shop")

    assert await laptop.found("trunk")
    assert not await laptop.found("ledger")
