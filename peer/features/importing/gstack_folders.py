"""Finding gstack's projects and noticing that their files have changed, without loading the importer."""

from contextlib import suppress
from pathlib import Path
from zlib import crc32

GSTACK_FILES = {
    "learnings": "learnings.jsonl",
    "decisions": "decisions*.jsonl",
    "reviews": "*-reviews.jsonl",
    "checkpoints": "checkpoints/*.md",
}


def gstack_files(project: Path) -> list[Path]:
    return sorted(path for pattern in GSTACK_FILES.values() for path in project.glob(pattern))


def gstack_projects(folder: Path) -> dict[str, int]:
    """Return the projects that a folder is or holds, each with a checksum of its files' sizes and times."""
    inner = folder / "projects" if (folder / "projects").is_dir() else folder
    stamps = {}
    for project in [folder] if gstack_files(folder) else sorted(inner.glob("*/")):
        with suppress(OSError):  # a file was replaced just now
            statuses = [(path.name, path.stat()) for path in gstack_files(project)]
            if statuses and str(project).isprintable():
                facts = [(name, status.st_size, status.st_mtime_ns) for name, status in statuses]
                stamps[str(project)] = crc32(repr(facts).encode())
    return stamps
