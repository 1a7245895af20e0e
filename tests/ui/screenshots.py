"""Photographs every view of the demo, light, dark and narrow: `python -m tests.ui.screenshots FOLDER`."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.machines import Machines
from tests.ui.browser import NARROW, WIDE, chromium, open_page
from tests.ui.demo import make_demo

# Each view's address, and something that is there once it has loaded.
VIEWS = {
    "search": ("search?q=webhook+retry&id=demo-webhooks", "[data-kind=thinking]"),
    "results": ("search?q=webhook+retry", ".result"),
    "line": ("line", ".event"),
    "notes": ("line?panel=notes", ".card"),
    "assets": ("line?panel=assets", ".card"),
    "map": ("map?project=shop", "[data-fate=packed]"),
    "curation": ("map?project=shop&session=demo-idempotency", ".exchange"),
    "canvas": ("map?zoom=out", ".branch"),
    "machines": ("machines", ".wire"),
    "stats": ("stats", ".calendar"),
}
LOOKS = {"light": (WIDE, "light"), "dark": (WIDE, "dark"), "narrow": (NARROW, "light")}


def photograph(machine, folder, views=VIEWS, looks=LOOKS):
    with chromium() as browser:
        for look in looks:
            page = open_page(browser, machine, viewport=LOOKS[look][0], color_scheme=LOOKS[look][1])
            for view in views:
                address, sign = VIEWS[view]
                page.evaluate("address => location.hash = `/${address}`", address)
                page.locator(sign).first.wait_for(state="attached")
                page.wait_for_timeout(800)
                page.screenshot(path=folder / f"{view}-{look}.png")
            assert not page.faults, page.faults


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        machines = Machines(Path(scratch))
        try:
            photograph(make_demo(machines), Path(sys.argv[1]))
        finally:
            machines.close()
