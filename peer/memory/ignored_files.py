"""Telling whether git ignores a file. People have git ignore what must not leave their machine."""

import subprocess
from pathlib import Path

from peer.memory.git_config import GIT_SECONDS

NOT_IGNORED = 1  # the exit status of `git check-ignore`


def is_ignored(path: Path, root: Path) -> bool:
    """Say whether a project's repository, or one inside it, ignores a file. If git cannot tell, the answer is yes."""
    for folder in path.parents:
        if folder.is_relative_to(root) and (folder / ".git").exists():
            if _check_ignore(folder, path) != NOT_IGNORED:
                return True
            path = folder  # the repository above may ignore all of this one
    return False


def _check_ignore(repository: Path, path: Path) -> int | None:
    command = ["git", "-c", "core.fsmonitor=", "check-ignore", "--quiet", "--", str(path)]
    try:
        ended = subprocess.run(
            command, cwd=repository, stdin=subprocess.DEVNULL, capture_output=True, timeout=GIT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return ended.returncode
