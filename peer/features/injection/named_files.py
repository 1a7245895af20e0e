"""Telling whether the files that a remembered text names are still in the checkout."""

import os
from pathlib import Path

from index.answers.decisions import file_names_in, recorded_paths
from index.answers.records import Records
from peer.memory.git_config import git_output

MAX_NAMES = 5


def named_files_exist(records: Records, root: str, text: str) -> bool | None:
    """Say whether any file that a text names exists. Return None if it names none.

    A word without a folder, such as `Node.js`, counts only if there is such a file or a session has touched one.
    """
    missing = []
    for name in file_names_in(text)[:MAX_NAMES]:
        recorded = recorded_paths(records, name)
        if any(os.path.exists(Path(root, path)) for path in (name, *recorded)):  # noqa: PTH110 (never raises)
            return True
        if recorded or "/" in name:
            missing.append(name)
    if not missing:
        return None
    # The text may give only the end of a path.
    endings = (f"*/{name}" for name in missing if "/" in name)
    tracked = git_output(Path(root, ".git"), "ls-files", "-z", "--", *missing, *endings)
    return any(os.path.exists(Path(root, path)) for path in tracked.split("\0") if path)  # noqa: PTH110
