import pytest

from index.models.library import DEFAULT, Models
from tests.support.memory import Memory


@pytest.fixture(scope="session")
def wordllama():
    return Models(DEFAULT)


@pytest.fixture
async def memory(tmp_path, wordllama):
    opened = await Memory.open(tmp_path / "laptop", wordllama)
    yield opened
    await opened.close()
