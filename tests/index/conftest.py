import pytest

from index.models.library import WORDLLAMA, Models
from tests.support.memory import IndexedLog


@pytest.fixture(scope="session")
def wordllama():
    return Models(WORDLLAMA)


@pytest.fixture
async def memory(tmp_path, wordllama):
    opened = await IndexedLog.open(tmp_path / "laptop", wordllama)
    yield opened
    await opened.close()


@pytest.fixture
async def default_memory(tmp_path, default_models):
    opened = await IndexedLog.open(tmp_path / "desktop", default_models)
    yield opened
    await opened.close()


@pytest.fixture
def small_graphs_are_saved(monkeypatch):
    monkeypatch.setattr("index.vectors.backfill.SMALLEST_SAVED", 1)
