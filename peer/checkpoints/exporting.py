"""A project's checkpoints as plain Markdown files. The same memory always gives the same files."""

from collections.abc import Callable
from datetime import UTC
from pathlib import Path

from crdt.errors import PeerError
from index.answers.walking import title_of
from index.reader import printed_id
from peer.api.untrusted import inert
from peer.checkpoints.desk import Desk
from peer.checkpoints.packing import text_of
from peer.files import safe_name, write_atomically
from peer.times import moment

MARK = "<!-- Written by `peer checkpoint export`, which replaces this file. -->\n"
OVERVIEW = "README.md"


def files_of(desk: Desk, redact: Callable[[str], str]) -> dict[str, str]:
    board, files, overview = desk.board, {}, ["# Checkpoints"]
    if board.template:
        overview += ["", f"Stages: {', '.join(board.stages)}"]
    for position, checkpoint in enumerate(board.all, 1):
        overview += ["", f"## {position}. {checkpoint.name}", ""]
        if checkpoint.links:
            overview += [f"Linked to {', '.join(sorted(one.name for one in checkpoint.links))}.", ""]
        for saved in checkpoint.saved:
            if text := text_of(desk.index, desk.scope, saved):
                session, id_ = saved.session, printed_id(saved.session.subject)
                began = moment(session.started).astimezone(UTC)
                path = f"{position:02}-{safe_name(checkpoint.name)}/{began:%Y-%m-%d-%H%M}-{id_}.md"
                title = title_of(desk.index.chunks(session.subject, desk.scope), redact) or id_
                files[path] = f"# {title}\n\n{session.agent}, {began:%Y-%m-%d %H:%M} UTC\n\n{text}"
                overview.append(f"- [{began:%Y-%m-%d} {id_}]({path})" + " (skipped)" * saved.fields.skip)
    return {name: redact(text) for name, text in (files | {OVERVIEW: "\n".join(overview)}).items()}


def _is_exported(path: Path) -> bool:
    with path.open("rb") as file:
        return MARK.strip().encode() in file.readline(200)


def write_export(folder: Path, files: dict[str, str]) -> None:
    """Replace an earlier export, and touch no other file."""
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
