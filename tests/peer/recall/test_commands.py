import os
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, pre_tokenizers

from index.models.library import DEFAULT, Models
from tests.bench.tools import model_environment
from tests.support.machines import Machine, Machines, eventually
from tests.support.remains import remains
from tests.support.transcripts import write_session

STEPS = [
    ("user", "The checkout test is flaky"),
    ("run", "pytest tests/checkout", "TimeoutError: gateway stub never answered", 1),
    ("edit", "/home/dev/shop/stub.py", "port = 8000", "port = 0"),
    ("assistant", "It was flaky because two workers bound the same port."),
]
SESSION = "11111111-2222-4333-8444-555555555555"
NO_HUB = {"HF_HUB_OFFLINE": "1", "PEER_MODEL": None}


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
    assert (found["total"], found["tier"]) == (1, "exact")
    assert [hit[key] for key in ("session", "agent", "project", "machine")] == [SESSION, "claude", "shop", "laptop"]
    assert hit["snippet"].endswith("TimeoutError: gateway stub never answered")
    assert shared.hits("gateway", "--agent", "codex") == shared.hits("gateway", "--project", "blog") == []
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
    if os.geteuid():
        for path in [laptop.data, *laptop.data.rglob("*")]:
            path.chmod(0o500 if path.is_dir() else 0o400)
    else:
        mount = 'mount --bind -o ro "$HOME" "$HOME" && exec "$@"'
        laptop.prefix = [shutil.which("unshare"), "--mount", "sh", "-c", mount, "sh"]
    assert laptop.hits("gateway")[0]["session"] == laptop.hits("which test is unreliable?")[0]["session"] == SESSION
    assert laptop.json("show", SESSION)["events"]
    assert "Nothing was written" in laptop.run("remember", "x", check=False).stderr
    assert not laptop.peers()


def stored_vectors(machine):
    (path,) = (machine.data / "index").glob("*/tables.db")
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as db:
        return [data for (data,) in db.execute("SELECT vectors FROM texts ORDER BY arrival")]


def test_without_the_hub_search_works_and_forgetting_leaves_no_term_or_vector(machines):
    laptop = with_history(machines(**NO_HUB))
    (problem,) = laptop.json("index", "--vectors")["problems"]
    assert problem.startswith("Search works without the model cross-encoder")
    (hit,) = laptop.hits("walrus")
    before = set(stored_vectors(laptop))
    laptop.stop()
    (graph,) = laptop.data.glob("index/*/hnsw-*")
    assert remains(laptop, "walrus")
    laptop.run("forget", hit["id"], "--yes")
    assert not remains(laptop, "walrus")
    assert not graph.exists()
    laptop.run("index", "--vectors")
    (gone,) = before - set(stored_vectors(laptop))
    assert not any(gone[10:] in path.read_bytes() for path in laptop.data.rglob("*") if path.is_file())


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
    laptop.run("status", env={"PEER_MODEL": str(folder)})
    (hit,) = eventually(lambda: laptop.hits("a penguin"))
    assert "walrus" in hit["snippet"]
    assert set(stored_vectors(laptop)).isdisjoint(before)


def test_the_reranker_is_fetched_and_gives_its_published_logits(machines):
    laptop = with_history(machines(**model_environment() | {"PEER_MODEL": None}))
    if problems := laptop.json("index", "--vectors", timeout=280)["problems"]:
        pytest.skip(problems[0])
    assert laptop.hits("why was the banner test flaky?")[0]["session"] == SESSION

    passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    logits = Models(DEFAULT).reranker.logits("How many people live in Berlin?", passages)
    assert logits == pytest.approx([8.607, -4.320], abs=0.3)  # from the model's card
