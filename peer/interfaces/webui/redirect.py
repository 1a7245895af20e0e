"""The file that leads a browser to the page. Other users can read a browser's command line, but not this file."""

import html
import secrets
import time
from pathlib import Path

from peer.interfaces.webui.state import REDIRECTS
from peer.runtime.files import write_new

TICKET_SECONDS = 120
PAGE = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={url}">
<title>Peer</title>
<a href="{url}">Open Peer</a>
"""


def write_redirect(data_folder: Path, url: str) -> Path:
    """Write a private file that redirects to an address, where a browser may read it, and return its path."""
    # A browser in a snap may read only the home folder, and nothing in it that is hidden.
    uses_snaps = (Path.home() / "snap").is_dir() or any(Path("/snap/bin").glob("*"))
    folder = Path.home() if uses_snaps else data_folder
    for earlier in folder.glob(f"{REDIRECTS.name}{'[0-9a-f]' * 16}.html"):
        if earlier.stat().st_mtime < time.time() - TICKET_SECONDS:  # a crash has left it
            earlier.unlink()
    path = folder / f"{REDIRECTS.name}{secrets.token_hex(8)}.html"
    write_new(path, PAGE.format(url=html.escape(url)).encode())
    return path
