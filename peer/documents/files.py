"""Which files of a project are taken in, and reading one."""

from collections.abc import Iterator
from pathlib import Path

from crdt.errors import PeerError
from peer.agents.wiring.parts import OWN_MARK, without_block

INSTRUCTIONS = (
    *("CLAUDE.md", "AGENTS.md", "GEMINI.md", "QWEN.md", ".claude/CLAUDE.md", ".github/copilot-instructions.md"),
    *(".claude/rules/*.md", ".cursor/rules/*.mdc", ".*/skills/*/SKILL.md", "skills/*/SKILL.md"),
)
SUFFIXES = {".md", ".mdc", ".mdx", ".markdown", ".txt", ".rst"}
MAX_BYTES = 2 << 20
MAX_FILES = 2000


def instruction_files(root: Path) -> Iterator[Path]:
    """A link that leads out of the project is left alone: a cloned repository could aim it at any file."""
    found = (path for pattern in INSTRUCTIONS for path in sorted(root.glob(pattern)) if path.is_file())
    real = dict.fromkeys(path.resolve() for path in found)
    return (path for path in real if path.is_relative_to(root) and path.suffix.lower() in SUFFIXES)


def chosen_files(given: Path) -> list[Path]:
    if given.is_file():
        return [given]
    if not given.is_dir():
        raise PeerError(f"{given} is not a file or a folder.")
    found: list[Path] = []
    for path in given.rglob("*"):
        hidden = any(part.startswith(".") or part == "node_modules" for part in path.relative_to(given).parts)
        if path.suffix.lower() in SUFFIXES and not hidden and path.is_file() and not path.is_symlink():
            found.append(path)
        if len(found) > MAX_FILES:
            raise PeerError(f"{given} holds over {MAX_FILES:,} documents.", hint="Choose the folders that matter.")
    return sorted(found)


def text_of(path: Path) -> str:
    """Return a document without what Peer itself wrote into it."""
    if path.stat().st_size > MAX_BYTES:
        raise PeerError(f"{path} is larger than {MAX_BYTES >> 20} MiB.")
    try:
        text = path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise PeerError(f"{path} is not UTF-8 text: see byte {error.start}.") from error
    if "\0" in text:
        raise PeerError(f"{path} is not UTF-8 text.")
    return "" if OWN_MARK in text else without_block(text)
