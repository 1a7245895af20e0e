"""Writing a file so that a crash leaves either the old one or the new one."""

import os
import re
import tempfile
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace a file's content, through a symlink and keeping its mode. A new file is private."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.", delete=False) as temporary:
        try:
            temporary.write(content)
            temporary.flush()
            if target.exists():
                os.fchmod(temporary.fileno(), target.stat().st_mode)
            os.fsync(temporary.fileno())
            Path(temporary.name).replace(target)
        finally:
            Path(temporary.name).unlink(missing_ok=True)


def write_new(path: Path, content: bytes) -> None:
    """Make a private file that appears whole. Raise FileExistsError rather than replace one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".") as temporary:
        temporary.write(content)
        temporary.flush()
        os.link(temporary.name, path)


def safe_name(text: str) -> str:
    """Turn text into a short file name with no separator and no leading dot. It may be empty."""
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")[:50]
