"""Describing which project a folder belongs to. Git's own files are read directly, because running git is slow."""

import os
import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from msgspec import structs

from crdt.sessions import PLACE_VERSION, Place
from index.core.remotes import normal_remote, parsed_url
from peer.memory.config_cache import read_or_empty
from peer.memory.git_config import GitConfig, git_config, git_output
from peer.memory.ssh_aliases import host_behind

PLACE_SECONDS = 1  # how long a description is cached
SHARED_BRANCHES = "main", "master", "trunk", "develop"
MAX_URL = 4096
_REMOTE = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*"?([^"\r\n]+)', re.M | re.I)
# Where tools put worktrees. Once a checkout is gone, only such a path still names it.
_WORKTREE = re.compile(r"(/.+?)(?:/\.(?:claude/|git/)?|\.)worktrees/")
_HASH = re.compile(r"[0-9a-f]{40,64}")
_root_commits: dict[tuple[Path, int], str] = {}


def place_of(directory: str) -> Place:
    """Describe a folder's checkout, remote and branch. A deleted folder gets the checkout that it lay in, if any."""
    folder = Path(directory)
    if not folder.is_absolute() or "\0" in directory:
        return Place(root=directory, cwd=directory, missing=True, version=PLACE_VERSION) if directory else Place()
    root, is_readable = _checkout_of(folder)
    if root is None:
        missing = not is_readable or not os.path.isdir(folder)  # noqa: PTH112 (never raises)
        main_root = _main_root_in(folder)
        return Place(str(folder), main_root=main_root, cwd=str(folder), missing=missing, version=PLACE_VERSION)
    git_folder, common = _git_folders(root)
    head = read_or_empty(git_folder / "HEAD")
    reference = head.removeprefix("ref:").strip()
    commit = head if _HASH.fullmatch(head) else _commit_of(common, reference)
    main_root = ""
    if common != git_folder:  # a linked worktree, of a bare repository or of a checkout
        main_root = str(common.parent if common.name == ".git" else common)
    elif not head:  # perhaps a worktree whose main checkout is gone
        main_root = _main_root_in(git_folder)
    config = git_config(common)
    written_urls = dict(_REMOTE.findall(read_or_empty(common / "config")))
    remote = canonical_remote(_main_url(config.urls or written_urls), config)
    written_remote = normal_remote(_main_url(written_urls))
    inode, created = _repository_marks(common)
    return Place(
        root=str(root),
        remote=remote,
        root_commit=_root_commit(common, commit),
        main_root=main_root,
        branch=reference.removeprefix("refs/heads/") if reference.startswith("refs/heads/") else "",
        commit=commit,
        cwd=str(folder),
        remote_alias=written_remote if written_remote != remote else "",
        missing=not is_readable or not head or _is_unreadable(common / "config"),
        inode=inode,
        created=created,
        version=PLACE_VERSION,
    )


def _git_folders(root: Path) -> tuple[Path, Path]:
    """Return a checkout's own git folder, and the one that it shares with the repository's other worktrees."""
    git_folder = root / ".git"
    if pointer := read_or_empty(git_folder).removeprefix("gitdir:").strip():
        git_folder = Path(os.path.normpath(root / pointer))
    return git_folder, Path(os.path.normpath(git_folder / read_or_empty(git_folder / "commondir")))


def is_on_default_branch(place: Place) -> bool:
    """Say whether a checkout is on its remote's default branch, or on one with a usual name for that."""
    _, common = _git_folders(Path(place.root))
    remote_head = read_or_empty(common / "refs/remotes/origin/HEAD")
    return place.branch in SHARED_BRANCHES or remote_head == f"ref: refs/remotes/origin/{place.branch}"


def recent_place_of(directory: str) -> Place:
    """Return `place_of` from a short-lived cache, since an import asks about the same few folders all the time."""
    return _cached_place(directory, cache_period())


def cache_period() -> int:
    """Return a number that changes when what was read from the disk should be read again."""
    return int(time.monotonic() / PLACE_SECONDS)


@lru_cache(maxsize=1024)
def _cached_place(directory: str, _period: int) -> Place:
    return place_of(directory)


def with_recorded_remote(place: Place, url: str) -> Place:
    """Return a place with the remote that a transcript names, which counts for more than what is on the disk now."""
    written_remote = normal_remote(url[:MAX_URL])
    if not url or (written_remote and written_remote in (place.remote, place.remote_alias)):
        return place
    remote = canonical_remote(url[:MAX_URL])
    if not remote:
        return place
    place = structs.replace(place, remote_alias=written_remote if written_remote != remote else "")
    if remote == place.remote:
        return place
    # The folder may hold another repository by now, so this must not pass for one that changed its remote.
    return structs.replace(place, remote=remote, inode=0, created=0)


def canonical_remote(url: str, config: GitConfig | None = None) -> str:
    """Return `normal_remote` of where a URL leads on this machine, after git's `insteadOf` and SSH's host aliases."""
    if ":" not in url and not config:
        return ""
    config = config or git_config()
    # A URL that is rewritten to a local mirror still names its project.
    parsed = parsed_url(config.rewritten(url.strip())) or parsed_url(url)
    if not parsed:
        return ""
    if "ssh" in parsed.scheme.lower():
        parsed = parsed._replace(host=host_behind(parsed.host, parsed.user, config.ssh_config))
    return parsed.remote


def _main_url(urls: dict[str, str]) -> str:
    return urls.get("origin") or next(iter(urls.values()), "")


def _main_root_in(path: Path) -> str:
    worktree = _WORKTREE.match(str(path))
    return worktree[1] if worktree and worktree[1] != str(Path.home()) else ""


def _checkout_of(folder: Path) -> tuple[Path | None, bool]:
    """Return the top of the checkout that a folder lies in, and whether every folder on the way could be read."""
    home = Path.home()
    is_readable = True
    for candidate in (folder, *folder.parents):
        # A home folder kept in git does not make one project of everything under it.
        if candidate == home and folder != home:
            break
        if os.path.isfile(candidate / ".git") or os.path.isfile(candidate / ".git/HEAD"):  # noqa: PTH113 (never raises)
            return candidate, is_readable
        if _is_unreadable(candidate / ".git/HEAD"):
            is_readable = False
    return None, is_readable


def _is_unreadable(path: Path) -> bool:
    """Say whether a file may be there, but cannot be opened."""
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (OSError, ValueError):
        return True
    return False


def _repository_marks(common: Path) -> tuple[int, int]:
    """Return `Place.inode` and `Place.created`. The time is one that a move keeps, and that a copy does not."""
    # Git writes `description` only once, but a template may lack it. `objects/info` changes only in a clean-up.
    for name in "description", "objects/info":
        with suppress(OSError, ValueError):
            return common.stat().st_ino & 0xFFFF_FFFF, (common / name).stat().st_ctime_ns // 1_000_000
    return 0, 0


def _commit_of(common: Path, reference: str) -> str:
    if not reference.startswith("refs/"):
        return ""
    loose = read_or_empty(common / reference)
    if _HASH.fullmatch(loose):
        return loose
    packed = re.search(rf"^([0-9a-f]+) {re.escape(reference)}$", read_or_empty(common / "packed-refs"), re.M)
    return packed[1] if packed else ""


def _root_commit(common: Path, commit: str) -> str:
    """Return a repository's first commit. A shallow clone has none."""
    try:
        if not commit or (common / "shallow").exists():
            return ""
        key = common, (common / "config").stat().st_mtime_ns  # the time tells a new repository in the same folder
    except OSError:
        return ""
    if key not in _root_commits:
        _root_commits[key] = _first_ancestor(common, commit)
    return _root_commits[key]


@lru_cache(maxsize=256)
def _first_ancestor(common: Path, commit: str) -> str:
    match = _HASH.match(git_output(common, "rev-list", "--first-parent", "--max-parents=0", commit))
    return match[0] if match else ""
