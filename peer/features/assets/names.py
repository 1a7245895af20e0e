"""The name under which an asset is saved in a folder.

Whoever attached the asset chose its name, and shells, build tools and agents act on a file for its name alone. No list
of such names is ever whole, so a name is kept only if it is known to be a document's.
"""

import re
from pathlib import PurePosixPath

ADDED_SUFFIX = ".asset"
DOCUMENT_SUFFIXES = frozenset(
    ".7z .avif .bin .bmp .bz2 .csv .dat .diff .doc .docx .epub .gif .gz .har .heic .jpeg .jpg .jsonl .log .md .mov "
    ".mp3 .mp4 .odp .ods .odt .parquet .patch .pdf .png .ppt .pptx .rst .rtf .svg .tar .tgz .tiff .tsv .txt .wav "
    ".webm .webp .xls .xlsx .xz .zip .zst".split()
)
# Hidden files, names that read as an option, agents' instructions, and the text files that build tools read.
_ACTED_ON = re.compile(
    r"""[.-].*
    | (agents?|claude|codex|conventions|copilot|crush|gemini|hermes|iflow|qwen|replit|skill|warp)(\..*)?\.md
    | (boot|bootstrap|heartbeat|identity|memory|soul|system|append_system|tools|user|guidelines)\.md
    | (.*[.-])?(instructions|prompt|agent|chatmode|rules)\.md
    | (.*(requirements|constraints).*|cmakelists|cmakecache|conanfile|meson_options)\.txt
    """,
    re.IGNORECASE | re.VERBOSE,
)


def name_to_save_under(name: str, *, typed: bool) -> str:
    """Return an asset's name, or one on which no program acts. A name that the caller `typed` may be of any type."""
    is_document = PurePosixPath(name).suffix.lower() in DOCUMENT_SUFFIXES
    if (is_document or typed) and not _ACTED_ON.fullmatch(name.casefold()):
        return name
    return (name.lstrip(".- ") or "unnamed") + ADDED_SUFFIX
