"""Where VS Code and its forks keep their data, and how they name folders."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from peer.agents.kit.whole_files import load_optional

VS_CODE = "Code", "Code - Insiders", "VSCodium"
ALL = *VS_CODE, "Cursor", "Windsurf"
_BASES = "~/.config", "$XDG_CONFIG_HOME", "~/Library/Application Support"
_REMOTE = {"Code": ".vscode-server", "Code - Insiders": ".vscode-server-insiders", "Cursor": ".cursor-server"}
_URI = re.compile(r"[a-z][\w+.-]+://[^/]*(/.*)", re.S)


def user_folders(editors: Iterable[str], inside: str = "") -> tuple[str, ...]:
    """Return every place where these editors may keep their `User` folder, with `inside` appended."""
    folders = [f"{base}/{editor}/User" for editor in editors for base in _BASES]
    folders += [f"~/{_REMOTE[editor]}/data/User" for editor in editors if editor in _REMOTE]
    return tuple(f"{folder}/{inside}".rstrip("/") for folder in folders)


def path_of(uri: object) -> str:
    """Return the path in a URI, which may be text, an object, or a path already."""
    if isinstance(uri, dict):
        uri = uri.get("fsPath") or uri.get("path") or uri.get("external")
    if not isinstance(uri, str):
        return ""
    match = _URI.fullmatch(uri)
    path = unquote(match[1]) if match else uri
    if re.match("/[A-Za-z]:", path):  # a Windows drive
        return path[1:].replace("/", "\\")
    return path.rstrip("/") or path


def workspace_of(storage: Path) -> str:
    """Return the folder that one of `workspaceStorage/*` belongs to."""
    workspace = load_optional(storage / "workspace.json", dict) or {}
    return path_of(workspace.get("folder")) or path_of(workspace.get("workspace")).rpartition("/")[0]
