"""Where VS Code and the editors made from it keep their data, and how they name folders."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from peer.agents.kit.documents import load_optional

VS_CODE = "Code", "Code - Insiders", "VSCodium"
ALL = *VS_CODE, "Cursor", "Windsurf"
_BASES = "~/.config", "$XDG_CONFIG_HOME", "~/Library/Application Support"
_REMOTE = {"Code": ".vscode-server", "Code - Insiders": ".vscode-server-insiders", "Cursor": ".cursor-server"}
_URI = re.compile(r"[a-z][\w+.-]+://[^/]*(/.*)", re.S)


def user_folders(hosts: Iterable[str], inside: str = "") -> tuple[str, ...]:
    folders = [f"{base}/{host}/User" for host in hosts for base in _BASES]
    folders += [f"~/{_REMOTE[host]}/data/User" for host in hosts if host in _REMOTE]
    return tuple(f"{folder}/{inside}".rstrip("/") for folder in folders)


def path_of(uri: object) -> str:
    """Return the path in a URI, which may be text, an object, or a path already."""
    if isinstance(uri, dict):
        uri = uri.get("fsPath") or uri.get("path") or uri.get("external")
    if not isinstance(uri, str):
        return ""
    path = unquote(found[1]) if (found := _URI.fullmatch(uri)) else uri
    return path[1:].replace("/", "\\") if re.match("/[A-Za-z]:", path) else path.rstrip("/") or path


def workspace_of(storage: Path) -> str:
    """Return the folder that one of `workspaceStorage/*` belongs to."""
    described = load_optional(storage / "workspace.json", dict) or {}
    return path_of(described.get("folder")) or path_of(described.get("workspace")).rpartition("/")[0]
