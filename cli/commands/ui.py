"""Open the memory in your browser: search, the activity feed, the checkpoint map, machines and stats."""

import json
import os
import subprocess
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path

from cli.flags import Parser
from cli.forwarding import fetch

GROUP = "RECALL"


def main(arguments: list[str]) -> int:
    parser = Parser("ui", __doc__)
    parser.add_argument("--no-open", action="store_true", help="only print the address")
    parser.add_argument("--project", help="start at this project's map")
    parser.add_argument("--embed", metavar="ORIGIN", help="give the map alone, for a frame in this local page")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options = parser.parse_args(arguments)
    given = {"project": options.project, "embed": options.embed}
    flags = [f"--{name}={value}" for name, value in given.items() if value is not None]
    wants_browser = not (options.no_open or options.embed)
    if wants_browser:
        flags.append("--redirect")
    address = fetch("ui address", *flags)
    print(json.dumps({"version": 1, "url": address["url"]}) if options.json else address["url"], flush=True)
    if not wants_browser:
        return 0
    if address["redirect"] and _open_browser(Path(address["redirect"])):
        print("If the browser does not show the page, open that address in it.", file=sys.stderr)
    else:
        print("No browser could be opened. Open that address in one on this machine.", file=sys.stderr)
    return 0


def _open_browser(file: Path) -> bool:
    # With TERM set and no desktop, `webbrowser` would start a text browser, which cannot run the page.
    os.environ.pop("TERM", None)
    os.dup2(2, 1)  # what a browser prints is not part of the result
    chosen = os.environ.get("BROWSER", "")
    is_for_windows = not chosen or ".exe" in chosen or "wslview" in chosen
    if is_for_windows and (windows_path := _windows_path(file)):
        if chosen:
            return webbrowser.open(windows_path)
        with suppress(OSError):
            subprocess.run(["explorer.exe", windows_path])  # its exit status is 1 even when it succeeds
            return True
    return webbrowser.open(file.as_uri())


def _windows_path(file: Path) -> str:
    """Return the name by which Windows knows a file under WSL, or "" anywhere else."""
    try:
        return subprocess.check_output(["wslpath", "-w", file], text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""
