import sqlite3
from contextlib import closing

import msgspec
import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from cli.rendering import as_text
from peer.memory.results import Found
from tests.bench.tools import model_environment
from tests.support.machines import Machine, Machines, eventually, make_read_only
from tests.support.mcp import Agent
from tests.support.remains import remains
from tests.support.transcripts import write_session

STEPS = [
    ("user", "The checkout test is flaky"),
    ("run", "pytest tests/checkout", "TimeoutError: gateway stub never answered", 1),
    ("edit", "/home/dev/shop/stub.py", "port = 8000", "port = 0"),
    ("assistant", "It was flaky because two workers bound the same port."),
]
SESSION = "11111111-2222-4333-8444-555555555555"
NO_HUB = {"HF_HUB_OFFLINE": "1", "PEER_MODEL": "wordllama"}


def with_history(machine):
    write_session(machine.home, "claude", STEPS, session=SESSION)
    write_session(machine.home, "codex", [("user", "Make the walrus banner blue, like the sky")], cwd="/home/dev/blog")
    machine.run("index")
    return machine


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    made = Machines(tmp_path_factory.mktemp("recall"))
    yield with_history(made("laptop"))
    made.close()


def test_search_keeps_its_contract(shared):
    found = shared.json("search", "gateway stub")
    (hit,) = found["hits"]
    assert found["total"] == 1
    assert found["tier"] == "exact"
    assert [hit[key] for key in ("session", "agent", "project", "machine")] == [SESSION, "claude", "shop", "laptop"]
    assert hit["snippet"].endswith("TimeoutError: gateway stub never answered")
    assert shared.hits("gateway", "--agent", "codex") == []
    assert shared.hits("gateway", "--project", "blog") == []
    assert "The kinds are" in shared.run("search", "x", "--kind", "poem", check=False).stderr


def test_show_takes_any_printed_id(shared):
    (hit,) = shared.hits("same port")
    for name in SESSION, SESSION[:8], hit["id"], f"`{hit['id'][:6]}`,", shared.run("same port").stdout.split()[0]:
        events = shared.json("show", name)["events"]
        assert events[-1]["text"] == STEPS[-1][1]
    events = shared.json("show", SESSION)["events"]
    assert [event["kind"] for event in events][:3] == ["prompt", "command", "output"]
    assert events[1]["exit"] == 1
    assert "Nothing has the id" in shared.run("show", "ffffffff", check=False).stderr


def test_show_opens_at_a_hit_however_long_the_event_before_it_is(machines):
    laptop = machines()
    write_session(laptop.home, "claude", [("user", "A long plan. " * 900), ("assistant", "The walrus is the cause.")])
    laptop.run("index")
    (hit,) = laptop.hits("walrus")
    assert "The walrus is the cause." in Agent(laptop).call("show", id=f"{hit['id']}:{hit['event']}")


def test_a_rebuild_or_a_lost_index_changes_no_result(shared):
    def results():
        return [shared.json("search", "flaky"), shared.json("search", "why was it flaky?"), shared.json("sessions")]

    before = results()
    assert before[2]["total"] == 2
    shared.run("rebuild")
    assert results() == before
    for pattern in "*/tables.db", "*/text/meta.json", "*/text/*.idx", "current":
        shared.stop()
        for path in (shared.data / "index").glob(pattern):
            path.write_bytes(b"damaged" * 9)
        shared.run("index")
        assert results() == before, pattern


@pytest.mark.parametrize("ending", [Machine.stop, Machine.kill])
def test_recall_answers_from_a_read_only_home_where_no_peer_can_start(machines, ending):
    laptop = with_history(machines(**NO_HUB))
    laptop.run("index", "--vectors")
    ending(laptop)
    make_read_only(laptop)
    assert laptop.hits("gateway")[0]["session"] == SESSION
    assert laptop.hits("which test is unreliable?")[0]["session"] == SESSION
    assert laptop.json("show", SESSION)["events"]
    assert "Nothing was written" in laptop.run("remember", "x", check=False).stderr
    assert not laptop.peers()


def stored_vectors(machine):
    (path,) = (machine.data / "index").glob("*/tables.db")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return [data for (data,) in db.execute("SELECT vector FROM vectors ORDER BY digest")]


def test_without_the_hub_search_works_and_forgetting_leaves_no_term_or_vector(machines):
    laptop = with_history(machines(**NO_HUB))
    (problem,) = laptop.json("index", "--vectors")["problems"]
    assert problem.startswith("Search works without the model cross-encoder")
    (hit,) = laptop.hits("walrus")
    before = set(stored_vectors(laptop))
    laptop.stop()
    assert remains(laptop, "walrus")
    laptop.run("forget", hit["id"], "--yes")
    assert not remains(laptop, "walrus")
    laptop.run("index", "--vectors")
    (gone,) = before - set(stored_vectors(laptop))
    assert not any(gone in path.read_bytes() for path in laptop.data.rglob("*") if path.is_file())


def test_another_model_from_a_folder_replaces_the_vectors_in_the_background(machines, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "walrus": 1, "penguin": 2}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    save_file({"embeddings": np.array([[0.01, 0], [0, 1], [0, 1]], np.float32)}, folder / "model.safetensors")
    laptop = with_history(machines(**NO_HUB))
    laptop.run("index", "--vectors")
    before = stored_vectors(laptop)
    assert laptop.hits("a penguin") == []
    laptop.environment["PEER_MODEL"] = str(folder)
    (hit,) = eventually(lambda: laptop.hits("a penguin"))
    assert "walrus" in hit["snippet"]
    assert set(stored_vectors(laptop)).isdisjoint(before)


def test_text_search_answers_while_the_default_models_cannot_be_fetched(machines):
    laptop = with_history(machines(HF_HUB_OFFLINE="1", PEER_MODEL=None))
    assert len(laptop.json("index", "--vectors")["problems"]) == 2
    found = laptop.json("search", "why was the checkout test flaky?")
    assert found["confident"]
    assert STEPS[-1][1] in [passage["text"] for passage in found["hits"][0]["passages"]]


@pytest.mark.usefixtures("default_models")
def test_the_default_models_find_by_meaning_and_a_rebuild_makes_no_vector_again(machines):
    laptop = with_history(machines(**model_environment() | {"PEER_MODEL": None}))
    assert laptop.json("index", "--vectors")["problems"] == []
    assert laptop.hits("what caused the intermittent failures?")[0]["session"] == SESSION
    laptop.stop()
    (path,) = (laptop.data / "index").glob("*/tables.db")
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE vectors SET vector = randomblob(length(vector))")  # no model would make these again
    marked = stored_vectors(laptop)

    laptop.run("rebuild", "--vectors")

    assert stored_vectors(laptop) == marked


def test_what_never_happened_is_said_first_in_the_terminal_and_over_mcp(shared):
    question = "why did we move the checkout service to kubernetes for billing?"
    assert shared.json("search", question)["confident"] is False
    assert shared.run("search", question).stdout.startswith("Nothing in the memory seems to answer this.")
    page = Agent(shared).call("recall", query=question)
    assert page.splitlines()[2].startswith("Nothing in the memory seems to answer this.")


def test_a_pasted_log_or_half_an_emoji_is_searched_like_any_text(shared):
    assert shared.hits("gateway stub never answered " * 3000)[0]["session"] == SESSION
    assert "gateway stub" in Agent(shared).call("recall", query="gateway \ud83d stub \\ud83d \0 😀")


def test_several_wordings_and_a_branch(machines):
    laptop = with_history(machines())
    steps = [("user", "Make the walrus banner wider")]
    transcript = write_session(laptop.home, "claude", steps, session="wide")
    transcript.write_text(transcript.read_text().replace('"main"', '"feature/wide"'))
    laptop.run("index")

    assert [hit["session"] for hit in laptop.hits("walrus", "--branch", "feature/wide")] == ["wide"]
    assert [len(laptop.hits("walrus", "--branch", name)) for name in ("wide", "ide", "feature")] == [1, 0, 0]
    assert len(laptop.hits("seal", "--also", "walrus", "--also", "gateway")) == 3
    page = Agent(laptop).call("recall", query="seal", also=["walrus"], branch="feature/wide")
    assert "wider" in page
    assert "blue" not in page
    too_many = [part for number in range(6) for part in ("--also", f"word{number}")]
    assert "at most 5 other wordings" in laptop.run("search", "seal", *too_many, check=False).stderr


def test_a_weak_match_says_so_and_a_remote_hit_shows_only_its_title(shared):
    sure = shared.json("search", "why was the checkout test flaky?")
    (hit,) = sure["hits"]
    remote = hit | {"id": "remote", "score": hit["score"] / 100, "passages": [], "snippet": "far off"}
    weak = msgspec.convert(sure | {"confidence": 0.5, "hits": [hit, remote]}, Found)

    assert not as_text(msgspec.convert(sure, Found)).startswith("No close match")
    assert as_text(weak).startswith("No close match")
    assert "remote" in as_text(weak)
    assert "far off" not in as_text(weak)
