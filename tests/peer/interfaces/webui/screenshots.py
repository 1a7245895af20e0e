"""Photographs every view of the demo, light, dark and narrow."""

import argparse
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from tests.peer.interfaces.webui.browser import NARROW, WIDE, chromium, open_page
from tests.peer.interfaces.webui.demo import make_demo
from tests.support.machines import Machines

# Each view's address, and something that is there once it has loaded.
VIEWS = {
    "search": ("search?q=webhook+retry&id=demo-webhooks", ".diff"),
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
IN_DOCS = {"search": "light", "line": "light", "map": "dark"}


def photograph(machine, folder, views=VIEWS, looks=LOOKS, scale=1):
    with chromium() as browser:
        for look in looks:
            page = open_page(
                browser, machine, viewport=LOOKS[look][0], color_scheme=LOOKS[look][1], device_scale_factor=scale
            )
            for view in views:
                address, sign = VIEWS[view]
                page.evaluate("address => location.hash = `/${address}`", address)
                page.locator(sign).first.wait_for(state="attached")
                page.wait_for_timeout(800)
                page.screenshot(path=folder / f"{view}-{look}.png")
            assert not page.faults, page.faults


def publish(taken, folder):
    """Keep the pictures that the docs show, with a palette, which makes them a third of the size."""
    for view, look in IN_DOCS.items():
        picture = Image.open(taken / f"{view}-{look}.png").convert("RGB")
        picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(
            folder / f"{view}.png", optimize=True
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--docs", action="store_true", help="only those that the docs show")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch, closing(Machines(Path(scratch))) as machines:
        if options.docs:
            photograph(make_demo(machines), Path(scratch), IN_DOCS, set(IN_DOCS.values()), scale=1.5)
            publish(Path(scratch), options.folder)
        else:
            photograph(make_demo(machines), options.folder)


if __name__ == "__main__":
    main()
