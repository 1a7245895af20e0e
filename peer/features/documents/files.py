"""Finding a project's documents, and reading one. For `peer ingest`, the caller's process does this."""

from pathlib import Path

from crdt.errors import PeerError
from peer.agents.wiring.parts import OWN_MARK, without_block
from peer.runtime.caller_files import runs_as_caller

INSTRUCTIONS = (
    *("CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md"),
    *(".claude/rules/*.md", ".cursor/rules/*.mdc", ".*/skills/*/SKILL.md", "skills/*/SKILL.md"),
)
SUFFIXES = {".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst"}
MAX_BYTES = 2 << 20
MAX_FILES = 2000


@runs_as_caller
def instruction_files(folder: str) -> list[str]:
    """Return the real paths of a project's instruction files.

    A link that leads out of the project is skipped, since a cloned repository could aim it at any file.
    """
    root = Path(folder).resolve()
    matches = (path for pattern in INSTRUCTIONS for path in sorted(root.glob(pattern)) if path.is_file())
    real_paths = dict.fromkeys(path.resolve() for path in matches)
    return [str(path) for path in real_paths if path.is_relative_to(root) and path.suffix.lower() in SUFFIXES]


@runs_as_caller
def chosen_files(named: str) -> list[str]:
    """Return the real path of a file that the person named, or those of the documents in a folder."""
    given = Path(named).resolve()
    if given.is_file():
        return [str(given)]
    if not given.is_dir():
        raise PeerError(f"{given} is not a file or a folder.")
    documents: list[Path] = []
    for path in given.rglob("*"):
        hidden = any(part.startswith(".") or part == "node_modules" for part in path.relative_to(given).parts)
        if path.suffix.lower() in SUFFIXES and not hidden and path.is_file() and not path.is_symlink():
            documents.append(path)
        if len(documents) > MAX_FILES:
            raise PeerError(f"{given} holds over {MAX_FILES:,} documents.", hint="Choose the folders that matter.")
    return list(map(str, sorted(documents)))


@runs_as_caller
def stamp_of(real_path: str) -> tuple[int, int] | None:
    """Return a file's size and time of change, or None if it is gone."""
    path = Path(real_path)
    # It was a real path when it was chosen. A pull may since have made it a link to any file.
    if not path.is_file() or path.resolve() != path:
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@runs_as_caller
def text_of(real_path: str) -> str:
    """Return a document without what Peer itself wrote into it."""
    path = Path(real_path)
    if path.stat().st_size > MAX_BYTES:
        raise PeerError(f"{path} is larger than {MAX_BYTES >> 20} MiB.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PeerError(f"{path} is not UTF-8 text: see byte {error.start}.") from error
    if "\0" in text:
        raise PeerError(f"{path} is not UTF-8 text.")
    return "" if OWN_MARK in text else without_block(text)
