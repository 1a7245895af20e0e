"""Installing this machine's own copy of Peer on an SSH host, so that the host need not download Peer."""

import asyncio
import io
import zipfile
from base64 import urlsafe_b64encode
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import distribution
from pathlib import Path

from crdt.errors import PeerError
from peer import VERSION
from peer.runtime.distribution import DISTRIBUTION, installer
from peer.sync.ssh.shells import Shell

PACKAGES = "cli", "crdt", "index", "peer"
NOT_SHIPPED = {"__pycache__", "frontend"}  # a checkout has these too
NAME = f"peer_memory-{VERSION}"
WHEEL = f".local/share/{DISTRIBUTION}/{NAME}-py3-none-any.whl"  # under the host's home, where `peer update` finds it


def is_older(version: str) -> bool:
    """Return whether a version is older than this machine's."""

    def numbers(text: str) -> list[int]:
        return [int(part) for part in text.split(".") if part.isdecimal()]

    return numbers(version) < numbers(VERSION)


def own_wheel() -> bytes:
    """Pack the installed files into a wheel again."""
    installed = distribution(DISTRIBUTION)
    root = Path(__file__).parents[3]
    paths = (
        path
        for package in PACKAGES
        for path in (root / package).rglob("*")
        if NOT_SHIPPED.isdisjoint(path.relative_to(root).parts)
    )
    files = {str(path.relative_to(root)): path.read_bytes() for path in paths if path.is_file()}
    script = next(file for file in installed.files or () if file.name == "peer").read_text()
    files[f"{NAME}.data/scripts/peer"] = f"#!python\n{script[script.index('import ') :]}".encode()
    for name in "METADATA", "WHEEL":
        files[f"{NAME}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{NAME}.dist-info/RECORD"
    rows = [f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()]
    files[record] = "".join([*rows, f"{record},,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return packed.getvalue()


def _digest(content: bytes) -> str:
    return urlsafe_b64encode(sha256(content).digest()).decode().rstrip("=")


async def install_on(shell: Shell, target: str) -> None:
    await _run(shell, target, f"mkdir -p {Path(WHEEL).parent} && cat > {WHEEL}", await asyncio.to_thread(own_wheel))
    await _run(shell, target, f"sh -s -- --no-import {WHEEL} >/dev/null", installer())


async def _run(shell: Shell, target: str, script: str, stdin: bytes) -> None:
    process = await shell.start(f"sh -c 'cd && {script}'")
    with suppress(OSError):  # its exit status says why
        process.stdin.write(stdin)
        process.stdin.write_eof()
    status, error_line = await process.finish()
    if status != 0:
        raise PeerError(f"Peer could not be installed on {target}. {error_line}", hint="Run install.sh there by hand.")
