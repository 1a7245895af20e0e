"""The system's Chromium, kept off the network, and pages that note whatever goes wrong in them."""

import html
import os
import shutil
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from tempfile import TemporaryDirectory
from threading import Thread
from urllib.parse import unquote

from playwright.sync_api import expect, sync_playwright

from tests.support.rest import Rest

FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-gpu",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
PATIENCE_MS = 30_000
WIDE, NARROW = {"width": 1360, "height": 820}, {"width": 400, "height": 780}


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Install Chromium: apt-get install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    with TemporaryDirectory() as home, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=FLAGS, env={"HOME": home, "PATH": os.defpath}
        )
        yield browser
        browser.close()


def new_page(browser, viewport=WIDE, **options):
    """`page.faults` gathers uncaught errors, breaches of the policy, alerts, and requests to other hosts."""
    page = browser.new_context(viewport=viewport, **options).new_page()
    page.set_default_timeout(PATIENCE_MS)
    page.faults = faults = []

    def logged(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(error.stack or error.message))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))
    return page


def open_page(browser, machine, *flags, **options):
    page = new_page(browser, **options)
    page.goto(machine.json("ui", "--no-open", *flags)["url"])
    return page


def page_client(machine):
    """The REST API, with the page's own token."""
    return Rest(*machine.json("ui", "--no-open")["url"].split("/#/search?token="))


def choose(page, menu, item):
    page.get_by_role("button", name=menu, exact=True).click()
    page.get_by_role("menuitem", name=item).click()


def answer(page, action, **fields):
    """Fill in the open dialog by its fields' names, and wait for it to close."""
    dialog = page.get_by_role("dialog")
    for name, value in fields.items():
        field = dialog.locator(f"[name={name}]")
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)
    dialog.get_by_role("button", name=action, exact=True).click()
    expect(dialog).to_have_count(0)


class _Framing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        source = html.escape(unquote(self.path.partition("?")[2]))
        self.wfile.write(f'<iframe width=1000 height=600 src="{source}"></iframe>'.encode())

    def log_message(self, *_):
        pass


@contextmanager
def host_page():
    """Yield the origin of another local app, whose page frames the address in its query."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Framing) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
