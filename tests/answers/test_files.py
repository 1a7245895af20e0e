import os

import pytest

from crdt.errors import PeerError
from crdt.sessions import Parent
from index.answers import advice
from index.scope import EVERYTHING
from peer.api.call import Face

DECISION = "We keep the limit in retry.py at 3 because the gateway bans faster clients."
OLD = "LIMIT = 5\r\n\tdélai = 2\n"
STORY = [
    ("user", "The payment gateway keeps banning us"),
    ("read", "src/pay.py"),
    ("edit", "src/retry.py", OLD, "LIMIT = 3"),
    ("assistant", f"Done! {DECISION}"),
]


async def test_blame_names_who_changed_read_and_discussed_a_file(memory):
    await memory.add("editor", STORY, on="desktop")
    await memory.add("reader", [("user", "Explain the retries"), ("run", "cat src/retry.py", "LIMIT = 3", 0)])
    await memory.add("talker", [("user", "Is retry.py still needed after the move?")])
    await memory.add("other", [("edit", "src/no_retry.py", "a", "b"), ("refused", "src/retry.py", "a", "b")])

    for path in "src/retry.py", "retry.py", "/work/shop/src/retry.py":
        found = (await memory.ask("blame", path=path)).sessions
        assert [(one.session, one.action) for one in found] == [
            ("editor", "edited"),
            ("reader", "read"),
            ("talker", "mentioned"),
        ]
    assert (found[0].asked, found[0].said, found[0].machine) == (STORY[0][1], DECISION, "desktop")


async def test_a_path_is_taken_from_the_callers_folder_and_project(memory, tmp_path):
    (root := tmp_path / "blog/src").mkdir(parents=True)
    (root.parent / ".git").mkdir()
    (root.parent / ".git/HEAD").write_text("ref: refs/heads/main")
    (root / "retry.py").touch()
    await memory.add("shop", STORY)
    await memory.add("blog", [*STORY, ("edit", "vendor/src/retry.py", "a", "b")], root=str(root.parent))

    found = await memory.ask("blame", cwd=root, path="retry.py")

    assert [(one.session, one.path, one.edits) for one in found.sessions] == [("blog", "src/retry.py", 1)]


async def test_files_of_a_topic_are_those_of_its_sessions_with_the_edited_first(memory):
    await memory.add("one", STORY)
    await memory.add("two", [("user", "Make the logo larger"), ("edit", "logo.css", "1em", "2em")])

    found = await memory.ask("files", topic="payment gateway")

    assert [(one.path, one.edits) for one in found.files] == [("src/retry.py", 1), ("src/pay.py", 0)]


async def test_before_an_edit_only_a_reason_is_repeated(memory):
    await memory.add("one", STORY)
    await memory.add(
        "two",
        [
            ("user", "Tidy up"),
            ("edit", "a.py", "x", "y"),
            ("assistant", "Updated a.py because the old test failed on x."),
        ],
    )

    assert DECISION in advice.before_edit(memory.index, EVERYTHING, "src/retry.py").text
    assert advice.before_edit(memory.index, EVERYTHING, "src/pay.py") is None
    assert advice.before_edit(memory.index, EVERYTHING, "a.py") is None


async def test_a_span_is_restored_exactly_and_never_over_a_file(memory, tmp_path):
    await memory.add("one", [*STORY, ("edit", "src/retry.py", "LIMIT = 3", "LIMIT = 4")])
    (tmp_path / "src").mkdir()
    (original := tmp_path / "src/retry.py").write_text("mine")
    (tmp_path / "link").symlink_to(original)
    (tmp_path / "taken").write_text("mine")
    asked = {"cwd": tmp_path, "path": "src/retry.py"}
    latest, first = (await memory.ask("restore", **asked)).spans

    await memory.ask("restore", span=first.span, to="old.py", **asked)

    assert ((tmp_path / "old.py").read_bytes(), latest.text) == (OLD.encode(), "LIMIT = 3")
    for to in "src/retry.py", "link", "taken", "src", "no/folder":
        with pytest.raises(PeerError):
            await memory.ask("restore", to=to, **asked)
    with pytest.raises(PeerError, match="command line"):
        await memory.ask("restore", face=Face.REST, to="new.py", **asked)
    assert original.read_text() == (tmp_path / "taken").read_text() == "mine"


async def test_a_hit_says_when_its_files_have_changed_and_nothing_otherwise(memory, tmp_path):
    async def marks():
        return {hit.session: hit.marks for hit in (await memory.ask("search", query="gateway")).hits}

    (file := tmp_path / "blog/src/retry.py").parent.mkdir(parents=True)
    file.touch()
    os.utime(file, (0, 0))
    await memory.add("shop", STORY)
    await memory.add("fork", STORY, copy_of="shop", parent=Parent("shop", "fork"))
    await memory.add("blog", STORY, root=str(tmp_path / "blog"))
    assert await marks() == {"shop": [], "blog": []}

    await memory.add("later", [("edit", "src/retry.py", "3", "4")], on="desktop")
    assert await marks() == {"shop": ["files changed since: retry.py"], "blog": []}

    file.write_text("edited by hand")
    assert (await marks())["blog"] == ["files changed since: retry.py"]
