"""Nothing leaks and nothing is lost, whatever people do. `tests.promises.seeds` runs more seeds."""

import pytest

from tests.promises.seeds import run_seed
from tests.promises.world import make_templates

RELAYED_NOTE_IS_WITHDRAWN = 1310
FORK_OF_FORGOTTEN_SESSION_GETS_A_TITLE = 1556
EXCLUDED_FOLDER_IS_RENAMED_BEFORE_A_FORK = 1949
RARE_CASES = RELAYED_NOTE_IS_WITHDRAWN, FORK_OF_FORGOTTEN_SESSION_GETS_A_TITLE, EXCLUDED_FOLDER_IS_RENAMED_BEFORE_A_FORK


@pytest.fixture(scope="module")
def templates(tmp_path_factory):
    return make_templates(tmp_path_factory.mktemp("templates"))


@pytest.mark.parametrize("seed", [*range(16), *RARE_CASES])
async def test_every_text_is_where_it_must_be_and_only_where_it_may_be(seed, tmp_path, templates):
    await run_seed(seed, tmp_path / "homes", templates)
