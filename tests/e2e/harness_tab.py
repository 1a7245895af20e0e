"""Opens the Memory tab in the real DeepSeek Harness: `uv run python -m tests.e2e.harness_tab [PICTURE.png]`."""

import subprocess
import sys
from contextlib import closing
from tempfile import TemporaryDirectory

from tests.e2e.clients import open_client
from tests.e2e.clients.setups import SETUPS
from tests.e2e.test_checkpoint_clients import HARNESS, with_a_saved_session
from tests.peer.interfaces.webui.browser import chromium, new_page
from tests.support.machines import Machine


def open_tab(laptop, environment):
    """All of it runs in the harness's network, the background peer too, since the frame comes from that."""
    project = with_a_saved_session(laptop)
    laptop.run("install", "dsh", "--no-service")
    command = ["dsh", "web", "--port", "3080", "--no-open"]
    with subprocess.Popen(command, env=environment, cwd=project, stdout=subprocess.PIPE, text=True) as web:
        try:
            address = next(line.split()[-1] for line in web.stdout if "http://" in line)
            with chromium() as browser:
                page = new_page(browser)
                page.goto(address)
                for button in "Continue", "Add workspace", "shop", "Open":
                    page.get_by_role("button", name=button, exact=True).click()
                page.locator("textarea:not([placeholder^='Choose'])").fill("Build it")
                page.get_by_role("button", name="Send message").click()
                page.get_by_role("tab", name="Memory").click()
                for title in "How do we store carts?", "Build it":  # the second was saved by itself
                    page.frame_locator("iframe[title=Memory]").get_by_text(title).first.wait_for()
                for path in sys.argv[1:]:
                    page.screenshot(path=path)
                assert not page.faults
        finally:
            web.terminate()


if __name__ == "__main__":
    SETUPS["dsh"] = HARNESS
    with (
        TemporaryDirectory() as home,
        closing(Machine(home, PEER_HOOK_SECONDS="8")) as machine,
        open_client("dsh", machine.environment, machine.home) as harness,
    ):
        harness._network.submit(open_tab, machine, harness.env).result()
    print("The tab shows the project's map.")
