import os

import pytest

from crdt.sessions import Parent

CODE = "RETRY_LIMIT = 3\n\ndef wait_for_slot(client):\n    return client.sleep('ms', 250)\n"
MARK = ["files changed since: retry.py"]
STORY = [
    ("user", "The gateway keeps banning us"),
    ("edit", "src/retry.py", "pass", CODE),
    ("assistant", "Walrus: `wait_for_slot` spaces the calls."),
    ("assistant", "Pelican: it is set by\n```\nRETRY_LIMIT = 3\n```"),
    ("assistant", "Otter: retry.py is slower now, because of the ban."),
]
ASKED = "walrus", "pelican", "otter", "250"


async def marked(memory, queries=ASKED):
    """Return the queries whose hit in the session "one" is marked."""
    found = []
    for query in queries:
        (hit,) = [hit for hit in (await memory.ask("search", query=query)).hits if hit.session == "one"]
        assert hit.marks in ([], MARK)
        found += [query] if hit.marks else []
    return found


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "shop/src/retry.py"
    path.parent.mkdir(parents=True)
    path.write_text(CODE)
    return path


@pytest.mark.parametrize(
    ("now", "queries"),
    [
        (f"import time\n{CODE}OTHER = 1\n", []),
        (CODE.replace("('ms', 250)", '(\n        "ms",\n        250,\n    )').replace("\n", "\r\n"), []),
        (CODE.replace("= 3", "= 30"), ["pelican", "250"]),
        (CODE.replace("wait_for_slot", "wait_for_slots"), ["walrus", "250"]),
        (None, ["walrus", "pelican", "250"]),
    ],
    ids=["added to", "formatted", "new value", "renamed", "deleted"],
)
async def test_only_a_hit_whose_code_left_the_checkout_is_marked(memory, file, now, queries):
    await memory.add("one", STORY, root=str(file.parents[1]))
    if now:
        file.write_text(now)
    else:
        file.unlink()
    assert await marked(memory) == queries


async def test_without_a_checkout_only_an_edit_of_the_quoted_code_counts(memory):
    await memory.add("one", STORY)
    await memory.add("unrelated", [("edit", "src/retry.py", "x = wait_for_slot(a)", "x = 1")], on="desktop")
    await memory.add("refused", [("refused", "src/retry.py", "RETRY_LIMIT = 3", "RETRY_LIMIT = 9")])
    await memory.add("elsewhere", [("edit", "src/retry.py", CODE, "")], root="/work/blog")
    assert await marked(memory) == []

    await memory.add("later", [("edit", "src/retry.py", "RETRY_LIMIT = 3", "RETRY_LIMIT = 4")], on="desktop")
    assert await marked(memory) == ["pelican", "250"]

    await memory.add("revert", [("edit", "src/retry.py", "RETRY_LIMIT = 4", "RETRY_LIMIT = 3")])
    assert await marked(memory) == []


async def test_a_checkout_outweighs_only_the_edits_that_are_older_than_its_file(memory, file):
    await memory.add("one", STORY, root=str(file.parents[1]))
    await memory.add("later", [("edit", "src/retry.py", "RETRY_LIMIT = 3", "RETRY_LIMIT = 4")], on="desktop")
    assert await marked(memory, ["pelican"]) == []
    os.utime(file, (0, 0))
    assert await marked(memory, ["pelican"]) == ["pelican"]


async def test_a_fork_changes_nothing_by_repeating_edits(memory):
    await memory.add("one", STORY)
    await memory.add("fork", STORY, copy_of="one", parent=Parent("one", "fork"))
    assert [hit.marks for hit in (await memory.ask("search", query="pelican")).hits] == [[]]


async def test_code_that_the_file_never_held_as_shown_is_no_evidence(memory, file):
    steps = [
        ("edit", "src/retry.py", "pass", "def old_helper(): pass"),
        ("edit", "src/retry.py", "def old_helper(): pass", "pass"),
        ("assistant", "Walrus: I removed `old_helper` from retry.py."),
        ("refused", "src/retry.py", "pass", "pelican = load(1)"),
        ("edit", "src/retry.py", "pass", "otter = '[REDACTED:api-key]'"),
        ("edit", "src/retry.py", "pass", "heron = 1 + cl\n[… clipped …]\nnt.sleep(2)"),
    ]
    await memory.add("one", steps, root=str(file.parents[1]))
    assert await marked(memory, ["walrus", "pelican", "otter", "heron"]) == []
