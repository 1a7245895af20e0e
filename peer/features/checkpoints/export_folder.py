"""Writing the files of a checkpoint export. The caller's process does this, so the module is light."""

from pathlib import Path

from crdt.errors import PeerError
from peer.runtime.caller_files import runs_as_caller
from peer.runtime.files import write_atomically
from peer.runtime.untrusted import inert

MARK = "<!-- Written by `peer checkpoint export`, which replaces this file. -->\n"


def _is_exported(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.strip().encode() in file.readline(200)


@runs_as_caller
def write_export(destination: str, files: dict[str, str]) -> None:
    """Replace an earlier export, and touch no other file."""
    folder = Path(destination)
    for path in (folder / name for name in files):
        if path.is_symlink() or (path.exists() and not _is_exported(path)):
            raise PeerError(
                f"{path} is not from an earlier export, so nothing was written.", hint="Choose a new folder."
            )
    for name, text in files.items():
        write_atomically(folder / name, f"{MARK}{inert(text).rstrip()}\n".encode())
    for path in list(folder.glob("[0-9][0-9]*-*/*.md")):
        if str(path.relative_to(folder)) not in files and path.is_file() and _is_exported(path):
            path.unlink()
            if not any(path.parent.iterdir()):
                path.parent.rmdir()
