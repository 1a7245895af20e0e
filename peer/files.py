"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import re
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file's content, through a symlink and keeping its mode. A new file is private."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as aside:
        try:
            aside.write(content)
            aside.flush()
            if target.exists():
                os.fchmod(aside.fileno(), target.stat().st_mode)
            os.fsync(aside.fileno())
            Path(aside.name).replace(target)
        finally:
            Path(aside.name).unlink(missing_ok=True)


def write_new(path: Path, content: bytes) -> None:
    """Make a private file that appears whole. Raise FileExistsError rather than replace one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".") as aside:
        aside.write(content)
        aside.flush()
        os.link(aside.name, path)


def safe_name(text: str) -> str:
    """Return a short file name that leads nowhere else. It may be empty."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:50]
