from collections.abc import Mapping
from pathlib import Path

from index.models.library import DEFAULT, NONE
from peer.settings import Section


class Recall(Section, frozen=True):
    """`model` finds passages by meaning: `wordllama`, a hub name, a folder, or `none`. PEER_MODEL overrides it."""

    table = "recall"
    model: str = DEFAULT


def model_named(name: str, here: Path) -> str:
    """Return a folder as an absolute path, and any other name as it is."""
    if name.lower() in (DEFAULT, NONE):
        return name.lower()
    folder = here / Path(name).expanduser()
    return str(folder.resolve()) if name.startswith(("/", ".", "~")) or folder.is_dir() else name


def model_in(environment: Mapping[str, str], here: Path) -> str | None:
    return model_named(name, here) if (name := environment.get("PEER_MODEL", "").strip()) else None
