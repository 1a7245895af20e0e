import pytest

from crdt.errors import PeerError
from index.answers import advice
from index.core.scope import EVERYTHING
from peer.runtime.call import Interface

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
        sessions = (await memory.ask("blame", path=path)).sessions
        assert [(session.session, session.action) for session in sessions] == [
            ("editor", "edited"),
            ("reader", "read"),
            ("talker", "mentioned"),
        ]
    assert sessions[0].asked == STORY[0][1]
    assert sessions[0].said == DECISION
    assert sessions[0].machine == "desktop"


async def test_a_path_is_taken_from_the_callers_folder_and_project(memory, tmp_path):
    root = tmp_path / "blog/src"
    root.mkdir(parents=True)
    (root.parent / ".git").mkdir()
    (root.parent / ".git/HEAD").write_text("ref: refs/heads/main")
    (root / "retry.py").touch()
    await memory.add("shop", STORY)
    await memory.add("blog", [*STORY, ("edit", "vendor/src/retry.py", "a", "b")], root=str(root.parent))

    found = await memory.ask("blame", cwd=root, path="retry.py")

    assert [(session.session, session.path, session.edits) for session in found.sessions] == [
        ("blog", "src/retry.py", 1)
    ]


async def test_files_of_a_topic_are_those_of_its_sessions_with_the_edited_first(memory):
    await memory.add("one", STORY)
    await memory.add("two", [("user", "Make the logo larger"), ("edit", "logo.css", "1em", "2em")])

    found = await memory.ask("files", topic="payment gateway")

    assert [(file.path, file.edits) for file in found.files] == [("src/retry.py", 1), ("src/pay.py", 0)]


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

    assert DECISION in advice.before_edit(memory.view, EVERYTHING, "src/retry.py").text
    assert advice.before_edit(memory.view, EVERYTHING, "src/pay.py") is None
    assert advice.before_edit(memory.view, EVERYTHING, "a.py", any_reason=True) is None


async def test_a_span_is_restored_exactly_and_never_over_a_file(memory, tmp_path):
    await memory.add("one", [*STORY, ("edit", "src/retry.py", "LIMIT = 3", "LIMIT = 4")])
    (tmp_path / "src").mkdir()
    original = tmp_path / "src/retry.py"
    original.write_text("mine")
    (tmp_path / "link").symlink_to(original)
    (tmp_path / "taken").write_text("mine")
    asked = {"cwd": tmp_path, "path": "src/retry.py"}
    latest, first = (await memory.ask("restore", **asked)).spans

    await memory.ask("restore", span=first.span, to="old.py", **asked)

    assert (tmp_path / "old.py").read_bytes() == OLD.encode()
    assert latest.text == "LIMIT = 3"
    for to in "src/retry.py", "link", "taken", "src", "no/folder":
        with pytest.raises(PeerError):
            await memory.ask("restore", to=to, **asked)
    with pytest.raises(PeerError, match="command line"):
        await memory.ask("restore", interface=Interface.REST, to="new.py", **asked)
    assert original.read_text() == "mine"
    assert (tmp_path / "taken").read_text() == "mine"
