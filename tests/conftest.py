import pytest

from tests.support.machines import Machines
from tests.support.models import fetched

pytest_plugins = ["tests.support.inprocess", "tests.support.households", "tests.support.no_skips"]


@pytest.fixture
def machines(tmp_path):
    made = Machines(tmp_path)
    yield made
    made.close()


@pytest.fixture
def laptop(machines):
    return machines("laptop")


@pytest.fixture(scope="session")
def default_models():
    return fetched()
