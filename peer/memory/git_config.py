"""What git's configuration says about remotes. Git itself is asked, because only it knows every level and include."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from peer.memory.config_cache import ConfigCache

GIT_SECONDS = 5
_CONFIG_FILE_VARIABLES = "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM"
_SSH_CONFIG_OPTION = re.compile(r"""\s-F\s*(?:"([^"]+)"|'([^']+)'|(\S+))""")


class GitConfig(NamedTuple):
    urls: dict[str, str]  # by the remote's name
    rewrites: dict[str, str]  # for each `insteadOf` prefix, what replaces it
    ssh_config: str = ""  # the file that `core.sshCommand` gives to ssh

    def rewritten(self, url: str) -> str:
        """Return a URL with its longest `insteadOf` prefix replaced."""
        prefix = max(filter(url.startswith, self.rewrites), key=len, default=None)
        return url if prefix is None else self.rewrites[prefix] + url.removeprefix(prefix)


def git_config(git_folder: Path | None = None) -> GitConfig:
    """Return the configuration that holds in a repository, or outside any. It is empty if git cannot be run."""
    home = Path.home()
    files = [home / ".gitconfig", Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config", "git/config")]
    files += [Path(os.environ[name]) for name in _CONFIG_FILE_VARIABLES if os.environ.get(name)]
    files.append(Path("/etc/gitconfig"))
    if git_folder:
        files.append(git_folder / "config")
    return _cache((git_folder or Path(os.devnull), tuple(files)))


def git_output(git_folder: Path, *arguments: str) -> str:
    """Return what a git command prints, or nothing if it fails. It can neither prompt nor use the network."""
    kept = *_CONFIG_FILE_VARIABLES, "GIT_CONFIG_NOSYSTEM"
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name in kept}
    try:
        finished = subprocess.run(
            ["git", f"--git-dir={git_folder}", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
            env=environment | {"GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""},
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return finished.stdout.decode(errors="replace")


def _read(key: tuple[Path, tuple[Path, ...]]) -> tuple[GitConfig, set[Path]]:
    git_folder, usual_files = key
    files = set(usual_files)
    urls: dict[str, str] = {}
    rewrites: dict[str, str] = {}
    ssh_config = ""
    listed = git_output(git_folder, "config", "--list", "--includes", "--show-origin", "--null").split("\0")
    for origin, setting in zip(listed[::2], listed[1::2], strict=False):
        file = Path(origin.removeprefix("file:"))
        files.add(file)
        name, _, value = setting.partition("\n")
        section, _, rest = name.partition(".")
        subsection, _, variable = rest.rpartition(".")
        match section, variable:
            case "remote", "url":
                urls.setdefault(subsection, value)
            case "url", "insteadof":
                rewrites.setdefault(value, subsection)
            case "include" | "includeif", "path":  # the file may be written later
                files.add(file.parent / os.path.expanduser(value))  # noqa: PTH111 (never raises)
            case "core", "sshcommand":
                option = _SSH_CONFIG_OPTION.search(value)
                ssh_config = "".join(option.groups("")) if option else ""
    return GitConfig(urls, rewrites, ssh_config), files


_cache = ConfigCache(_read)
