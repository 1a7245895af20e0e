"""Upgrading Peer from wherever it was installed."""

import json
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import distribution
from importlib.util import find_spec
from os import environ
from pathlib import Path

from crdt.errors import PeerError
from peer.runtime.distribution import DISTRIBUTION, installer


def update(source: str | None) -> None:
    """Replace the installed files. What the tools print goes to standard error."""
    prefix = Path(sys.prefix)
    if (prefix / "uv-receipt.toml").exists():
        # uv must find this very installation, whatever the variables were when it was made.
        environment = {**environ, "UV_TOOL_DIR": str(prefix.parent), "UV_TOOL_BIN_DIR": str(_commands_folder(prefix))}
        command = ["sh", "-s", "--", "--no-import", *filter(None, [source])]
        ended = subprocess.run(command, input=installer(), stdout=subprocess.DEVNULL, env=environment)
    else:
        source = source or _origin()
        ended = subprocess.run([*_reinstall_command(), source], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    if ended.returncode:
        raise PeerError("Peer was not updated.", hint="If its source has moved, name it: `peer update SOURCE`.")


def _commands_folder(prefix: Path) -> Path:
    receipt = tomllib.loads((prefix / "uv-receipt.toml").read_text())
    return Path(receipt["tool"]["entrypoints"][0]["install-path"]).parent


def _origin() -> str:
    """Return the source that Peer was installed from, as the installer recorded it (PEP 610)."""
    record = distribution(DISTRIBUTION).read_text("direct_url.json")
    if not record:
        return DISTRIBUTION
    origin = json.loads(record)
    if origin.get("dir_info", {}).get("editable"):
        raise PeerError(f"Peer runs straight from the checkout {origin['url']}.", hint="Update that, then `peer stop`.")
    vcs = origin.get("vcs_info")
    if not vcs:
        return str(origin["url"])
    return "@".join(filter(None, [f"{vcs['vcs']}+{origin['url']}", vcs.get("requested_revision")]))


def _reinstall_command() -> list[str]:
    """Return a command that lacks only the source. A mere upgrade would skip commits that keep the version number."""
    if uv := shutil.which("uv"):
        options = ["--compile-bytecode", "--upgrade-package", DISTRIBUTION, "--reinstall-package", DISTRIBUTION]
        return [uv, "pip", "install", "--quiet", "--python", sys.executable, *options]
    if find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--quiet", "--upgrade", "--force-reinstall"]
    raise PeerError("Neither uv nor pip is at hand.", hint="Update Peer with the tool that installed it.")
