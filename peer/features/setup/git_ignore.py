"""Keeping `git status` clean when `peer install --project` puts files inside a checkout."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from peer.agents.wiring import OWN_MARK, Part, Role
from peer.agents.wiring.config_text import ConfigText
from peer.agents.wiring.parts import Fill


@dataclass(frozen=True)
class Ignored(Part):
    """A pattern in git's private list of files to ignore."""

    pattern: str

    @property
    def lines(self) -> str:
        return f"# {OWN_MARK}\n{self.pattern}\n"

    def add(self, document: ConfigText, fill: Fill) -> None:
        if self.lines in document.text:
            return
        if document.text and not document.text.endswith("\n"):
            document.text += "\n"
        document.text += self.lines

    def remove(self, document: ConfigText, fill: Fill) -> None:
        document.text = document.text.replace(self.lines, "")


def _git(project: str, *arguments: str) -> str:
    try:
        done = subprocess.run(["git", "-C", project, *arguments], capture_output=True, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        return ""
    return os.fsdecode(done.stdout).removesuffix("\n")


def is_tracked(project: str, path: Path) -> bool:
    return bool(project) and path.is_relative_to(project) and bool(_git(project, "ls-files", "--", str(path)))


def ignore_rules(project: str, path: Path, role: Role) -> list[tuple[Path, Part]]:
    """Return the part that makes git ignore a path, with the file that it goes in. Outside git there is none."""
    if not (project and path.is_relative_to(project)):
        return []
    exclude_file = _git(project, "rev-parse", "--git-path", "info/exclude")
    pattern = "/" + re.sub(r"[][*?\\]", r"\\\g<0>", path.relative_to(project).as_posix())
    return [(Path(project, exclude_file), Ignored(role, exclude_file, pattern))] if exclude_file else []
