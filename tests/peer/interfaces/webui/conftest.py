import pytest

from tests.peer.interfaces.webui.browser import chromium
from tests.support.machines import Machines


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two linked peers. Each story works in a project of its own, so their order does not matter."""
    made = Machines(tmp_path_factory.mktemp("ui"))
    try:
        yield made.paired("laptop", "desktop")
    finally:
        made.close()


@pytest.fixture(autouse=True)
def _no_faults(request):
    """Whatever a story does, none of its pages may throw, breach the policy or reach for another host."""
    browser = request.getfixturevalue("browser") if "browser" in request.fixturenames else None
    yield
    contexts = browser.contexts if browser else []
    faults = [fault for context in contexts for page in context.pages for fault in getattr(page, "faults", [])]
    for context in contexts:
        context.close()
    assert not faults
