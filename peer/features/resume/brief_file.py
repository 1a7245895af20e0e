"""Handing a brief to an agent in a private file, since other users of the machine can read a command line."""

import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path

from peer import home
from peer.agents.kit.transcript_writer import origin_in, with_origin
from peer.features.resume.state import BRIEFS
from peer.runtime.files import write_new

KEPT_SECONDS = 86_400
REQUEST = "Continue this work. First read the brief named above."  # too short to pass for the new session's task


def new_brief_path() -> Path:
    """Return a path for a brief. It has a folder to itself, since some agents must be let into the whole folder."""
    return Path(home.data_folder(), BRIEFS.name, secrets.token_hex(8), "brief.md")


def write_brief(path: Path, brief: str) -> None:
    """Write a brief, and delete those that are over a day old."""
    for folder in path.parent.parent.glob("*/"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - KEPT_SECONDS:
                shutil.rmtree(folder)
    write_new(path, brief.encode())


def prompt_for(brief: str, mention: str) -> str:
    """Return a prompt that names a brief's file, and holds nothing of the brief but the id of its session."""
    block = f"<peer-memory>\nThe brief of the earlier session is in {mention}\n</peer-memory>"
    if origin := origin_in(brief):
        block = with_origin(block, *origin)
    return f"{block}\n\n{REQUEST}"
