"""Evidence of which project a folder belongs to, from git's own files where they say enough."""

import os
import re
import subprocess
import time
from functools import lru_cache
from pathlib import Path

from crdt.sessions import Place

GIT_SECONDS = 5
PLACE_SECONDS = 1
SMALL_FILE = 4 << 20
_URL = re.compile(r"[a-z][\w+.-]*://(?:[^/]*@)?(\[[^]]+\]|[^/:@]+)(?::\d*)?/+([^?#]+)", re.I)
_SCP = re.compile(r"(?:[^/]*@)?([^/:@\\]{2,}):(?!//)/*([^?#]+)")
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.M | re.I)
_WORKTREE = re.compile(r"(/.+?)/\.(?:claude/)?worktrees/")  # where tools put them; all that is left of a lost checkout
_HASH = re.compile(r"[0-9a-f]{40,64}")
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "ssh.dev.azure.com": "dev.azure.com"}
_root_commits: dict[tuple[Path, int], str] = {}


def place_of(directory: str) -> Place:
    """Describe a folder. One that is gone takes the evidence of the checkout that it lay in, if any."""
    folder = Path(directory)
    if not folder.is_absolute() or "\0" in directory:
        return Place(root=directory, cwd=directory)
    root = _checkout_of(folder)
    if root is None:
        main_root = found[1] if (found := _WORKTREE.match(str(folder))) and found[1] != str(Path.home()) else ""
        return Place(root=str(folder), main_root=main_root, cwd=str(folder))
    own = root / ".git"
    if pointer := _text(own).removeprefix("gitdir:").strip():
        own = Path(os.path.normpath(root / pointer))
    common = Path(os.path.normpath(own / _text(own / "commondir")))
    head = _text(own / "HEAD")
    reference = head.removeprefix("ref:").strip()
    commit = head if _HASH.fullmatch(head) else _resolve(common, reference)
    remotes = dict(_REMOTE.findall(_text(common / "config")))
    return Place(
        root=str(root),
        remote=normal_remote(remotes.get("origin") or next(iter(remotes.values()), "")),
        root_commit=_root_commit(common, commit),
        main_root="" if common == own else str(common.parent if common.name == ".git" else common),
        branch=reference.removeprefix("refs/heads/") if reference.startswith("refs/heads/") else "",
        commit=commit,
        cwd=str(folder),
    )


def recent_place_of(directory: str) -> Place:
    """Describe a folder as it was at most a moment ago. An import asks about the same few all the time."""
    return _place_during(directory, int(time.monotonic() / PLACE_SECONDS))


@lru_cache(maxsize=1024)
def _place_during(directory: str, _period: int) -> Place:
    return place_of(directory)


def normal_remote(url: str) -> str:
    """Return host/owner/name, the same over SSH and HTTPS and without credentials. A local path gives nothing."""
    found = _URL.match(url.strip()) or _SCP.match(url.strip())
    if not found:
        return ""
    host, path = found[1].lower(), found[2].rstrip("/").removesuffix(".git")
    host = _SSH_HOSTS.get(host, host)
    if host == "dev.azure.com":
        path = path.removeprefix("v3/").replace("/_git/", "/")
    return f"{host}/{path.lower()}"


def _checkout_of(folder: Path) -> Path | None:
    home = Path.home()
    for candidate in (folder, *folder.parents):
        # A home folder kept in git does not make one project of everything under it.
        if candidate == home != folder:
            return None
        if os.path.isfile(candidate / ".git") or os.path.isfile(candidate / ".git/HEAD"):  # noqa: PTH113 (never raises)
            return candidate
    return None


def _text(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(SMALL_FILE).strip()
    except (OSError, ValueError):
        return ""


def _resolve(common: Path, reference: str) -> str:
    if not reference.startswith("refs/"):
        return ""
    if _HASH.fullmatch(loose := _text(common / reference)):
        return loose
    packed = re.search(rf"^([0-9a-f]+) {re.escape(reference)}$", _text(common / "packed-refs"), re.M)
    return packed[1] if packed else ""


def _root_commit(common: Path, commit: str) -> str:
    """Return the first commit, which outlives renamed remotes. A shallow clone does not know it."""
    try:
        if not commit or (common / "shallow").exists():
            return ""
        key = common, (common / "config").stat().st_mtime_ns  # a repository made anew in the same folder is another
    except OSError:
        return ""
    if key not in _root_commits:
        _root_commits[key] = _first_ancestor(common, commit)
    return _root_commits[key]


@lru_cache(maxsize=256)
def _first_ancestor(common: Path, commit: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        listed = subprocess.run(
            ["git", f"--git-dir={common}", "rev-list", "--first-parent", "--max-parents=0", commit],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            env=environment | {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""},
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    found = _HASH.match(listed.stdout.decode(errors="replace"))
    return found[0] if found else ""
