"""Transcripts that shrink, branch or move take nothing away, and nothing is stored twice."""

import shutil
from collections import Counter

import pytest
from msgspec import structs

from crdt.body import pack
from crdt.entry import Draft
from crdt.sessions import CHUNK, Chunk, session_subject
from index.core.bodies import records_of
from peer.agents.kit.own_text import has_other_output
from peer.capture.state import LAST_WRITES, STREAMS
from peer.capture.upgrade import RECLAIMING
from tests.support.conversations import Conversation, repository
from tests.support.households import EVERYONE, LAPTOP, exchange, household  # noqa: F401


@pytest.fixture
async def laptop(local, monkeypatch):
    machine = await local("laptop")
    monkeypatch.setenv("HOME", str(machine.home))
    return machine


@pytest.fixture
def talk(laptop):
    return Conversation(laptop.home, repository(laptop.home / "shop"))


def turns(talk, *words):
    for word in words:
        talk.ask(word).answer(f"About {word}.")


async def prompts(machine, talk):
    """Return the session's prompts as `peer show` lists them. A rewound one is in brackets, and a gap is `gap`."""
    await machine("index")
    events = (await machine("show", talk.session))["events"]
    shown = [event for event in events if event["kind"] in ("prompt", "gap")]
    texts = [event["text"] if event["kind"] == "prompt" else "gap" for event in shown]
    return [f"({text})" if event.get("rewound") else text for event, text in zip(shown, texts, strict=True)]


def stored_chunks(machine, talk):
    records = records_of(machine.log.store, session_subject("claude", talk.session))
    return [entry.read(Chunk) for _, entry in records if entry.header.kind == CHUNK]


def most_copies(machine, talk):
    return max(Counter(event.id for chunk in stored_chunks(machine, talk) for event in chunk.events).values())


@pytest.mark.parametrize("kept", [slice(0), slice(2), slice(4, None)], ids=["emptied", "restored", "beheaded"])
@pytest.mark.parametrize("is_read_between", [True, False])
async def test_a_shorter_transcript_takes_nothing_away(laptop, talk, kept, is_read_between):
    turns(talk, "alpha", "bravo", "charlie")
    await laptop("index")
    talk.path.write_text("".join(talk.path.read_text().splitlines(keepends=True)[kept]))
    if is_read_between:
        await laptop("index")
    turns(talk, "delta")
    await laptop("index")
    turns(talk, "echo")

    assert await prompts(laptop, talk) == ["alpha", "bravo", "charlie", "delta", "echo"]
    assert await laptop.found("bravo") == [talk.session]
    assert most_copies(laptop, talk) == 1


@pytest.mark.parametrize("is_read_between", [True, False])
async def test_a_rewound_turn_is_marked_and_left_out(laptop, talk, is_read_between):
    turns(talk, "alpha")
    point = talk._last
    talk.ask("mongo").call("Bash", "mongod started", command="make mongo").answer("We decided to use MongoDB.")
    older = talk.path.read_bytes()
    if is_read_between:
        await laptop("index")
    talk._last = point
    turns(talk, "postgres")

    assert await prompts(laptop, talk) == ["alpha", "(mongo)", "postgres"]
    assert "rewound" in laptop.printed
    assert await laptop.found("MongoDB") == []
    assert await laptop.found("alpha") == [talk.session]
    assert "mongo" not in str(await laptop("ctx", talk.session)).lower()
    assert "mongo" not in str(await laptop("share", talk.session)).lower()
    assert most_copies(laptop, talk) == 1

    talk.path.write_bytes(older)
    assert await prompts(laptop, talk) == ["alpha", "(mongo)", "postgres"]


async def test_a_rewind_survives_an_export(laptop, talk, local):
    turns(talk, "alpha")
    point = talk._last
    turns(talk, "mongo")
    talk._last = point
    turns(talk, "postgres")
    await laptop("index")
    await laptop("export", laptop.home / "all.jsonl")
    desktop = await local("desktop")
    await desktop("import", laptop.home / "all.jsonl")

    assert await desktop.found("mongo") == []
    assert await desktop.found("postgres") == [talk.session]


async def test_a_branch_that_is_taken_up_again_returns(laptop, talk):
    turns(talk, "alpha")
    point = talk._last
    turns(talk, "mongo")
    first_branch = talk._last
    talk._last = point
    turns(talk, "postgres")
    await laptop("index")
    talk._last = first_branch
    turns(talk, "sharding")

    assert await prompts(laptop, talk) == ["alpha", "mongo", "(postgres)", "sharding"]
    assert await laptop.found("mongo") == [talk.session]


async def test_parallel_calls_and_compaction_rewind_nothing(laptop, talk):
    talk.ask("alpha")
    first = talk.start_call("Bash", command="make one")
    fork = talk._last
    second = talk.start_call("Bash", command="make two")
    talk.result(second, "two done")
    talk._last = fork
    talk.result(first, "one done")
    talk._last = fork
    turns(talk, "bravo")
    talk._last = None
    talk.compact("So far, so good.")
    turns(talk, "charlie")
    await laptop("index")

    assert not any(event.get("rewound") for event in (await laptop("show", talk.session))["events"])


async def test_a_teammate_sees_the_rewind_though_the_next_turn_is_private(household):  # noqa: F811
    talk = household.talk(household.shop)
    turns(talk, "alpha")
    point = talk._last
    turns(talk, "mongo")
    await household.settle()
    talk._last = point
    talk.ask("secret").call("Read", "", file_path=household.diary / "README.md")
    await household.settle()

    assert household.holders("secret") == LAPTOP
    assert await household.mate.found("mongo") == []


async def test_a_turn_that_was_excluded_returns_to_its_place(household):  # noqa: F811
    laptop = household.laptop
    await laptop("config set capture.exclude", f'["{household.hobby}"]')
    talk = household.talk(household.shop)
    turns(talk, "alpha")
    talk.ask("bravo").call("Read", "", file_path=household.hobby / "README.md")
    turns(talk, "charlie")
    assert await prompts(laptop, talk) == ["alpha", "gap", "charlie"]

    await laptop("config set capture.exclude", "[]")
    assert await prompts(laptop, talk) == ["alpha", "bravo", "charlie"]
    turns(talk, "delta")
    await household.settle()
    assert household.holders("bravo") == {"laptop", "desktop"}
    assert household.holders("delta") == EVERYONE


async def test_output_that_is_read_later_goes_no_further_than_its_turn(household):  # noqa: F811
    laptop = household.laptop
    await laptop("config set capture.output false")
    talk = household.talk(household.shop)
    talk.ask("alpha").call("Bash", "dear diary", command=f"cat {household.diary}/README.md")
    turns(talk, "bravo")
    await laptop("index")
    await laptop("config set capture.output true")
    talk.path.write_bytes(b"\n" + talk.path.read_bytes())
    await household.settle()

    assert household.holders("dear diary") == LAPTOP


@pytest.mark.parametrize("is_read_first", [True, False])
async def test_copies_of_a_transcript_are_stored_once_and_each_may_grow(laptop, talk, is_read_first):
    turns(talk, "alpha")
    if is_read_first:
        await laptop("index")
    shutil.copytree(laptop.home / ".claude", laptop.home / ".config/claude")
    await laptop("index")
    turns(talk, "bravo")
    talk.path = laptop.home / ".config/claude" / talk.path.relative_to(laptop.home / ".claude")
    turns(talk, "charlie")

    assert sorted(await prompts(laptop, talk)) == ["alpha", "bravo", "charlie"]
    assert await laptop.found("bravo") == [talk.session]
    assert await laptop.found("charlie") == [talk.session]
    assert most_copies(laptop, talk) == 1


async def test_a_home_copied_to_another_machine_is_stored_there_only_if_it_goes_on(household):  # noqa: F811
    laptop, desktop = household.laptop, household.desktop
    talk = household.talk(household.hobby)
    turns(talk, "alpha")
    await laptop("index")
    await exchange(laptop, desktop)
    shutil.copytree(laptop.home / ".claude", desktop.home / ".claude")
    await desktop("index")
    assert most_copies(desktop, talk) == 1

    talk.path = desktop.home / talk.path.relative_to(laptop.home)
    turns(talk, "bravo")
    assert await prompts(desktop, talk) == ["alpha", "bravo"]


async def test_the_upgrade_brings_back_a_superseded_reading_and_reclaims_its_space(laptop, talk):
    turns(talk, "alpha", "bravo")
    await laptop("index")
    talk.path.unlink()
    subject = session_subject("claude", talk.session)
    (chunk,) = stored_chunks(laptop, talk)
    later = structs.replace(chunk.events[0], id=1, text="charlie", time=chunk.events[-1].time + 1)
    await laptop.log.append([Draft(CHUNK, subject, pack(structs.replace(chunk, revision=1, events=[later])))])
    ((key, stream),) = STREAMS.all(laptop.machine).items()
    await STREAMS.put(laptop.machine, key, structs.replace(stream, revision=1, position=1))
    await LAST_WRITES.put(laptop.machine, subject.hex(), None)
    await RECLAIMING.put(laptop.machine, "", None)

    assert await prompts(laptop, talk) == ["alpha", "bravo", "charlie"]
    turns(talk, "delta")
    assert await prompts(laptop, talk) == ["alpha", "bravo", "charlie", "delta"]
    assert await laptop.found("bravo") == [talk.session]
    assert most_copies(laptop, talk) == 1


@pytest.mark.parametrize(
    "line", ["remember recalled", "search recalled", "search nothing", "notes", "sessions", "ctx recalled", "show"]
)
async def test_a_script_that_also_calls_peer_loses_only_peers_output(laptop, talk, line):
    earlier = Conversation(laptop.home, talk.cwd).ask("recalled question").answer("A recalled answer.")
    await laptop("index")
    await laptop("remember", "recalled note")
    await laptop(line, *([earlier.session] if line == "show" else []))
    output = f"12 passed\n{laptop.printed.rstrip()}\nBuild done"
    talk.ask("go").call("Bash", output, command=f"make test && peer {line}; make build")
    await laptop("index")

    assert (await laptop.story(talk.session))[-1] == ("output", "12 passed\nBuild done")


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("make test && peer remember done", True),
        ("peer search x 2>&1 | head -5; pytest", True),
        ("peer export - > all.jsonl && wc -l all.jsonl", True),
        ("cd shop && peer search x | head", False),
        ("uv run peer search x", False),
        ("make; peer search x --json | jq -r .hits[].snippet", False),
        ("make; peer blame main.py", False),
    ],
)
def test_output_is_kept_only_if_peers_part_can_be_told_apart(script, expected):
    assert has_other_output(script) is expected
