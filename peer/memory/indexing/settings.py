"""The choice of embedder, in the settings or in the environment."""

from collections.abc import Mapping
from pathlib import Path

from index.models.library import DEFAULT, NONE, WORDLLAMA
from peer.runtime.settings import Section


class Recall(Section, frozen=True):
    """`model` finds passages by meaning: a hub name, a folder, `wordllama` or `none`. PEER_MODEL overrides it."""

    table = "recall"
    model: str = DEFAULT


def model_named(name: str, here: Path) -> str:
    """Return a folder as an absolute path, and any other name as it is."""
    if name.lower() in (WORDLLAMA, NONE):
        return name.lower()
    folder = here / Path(name).expanduser()
    return str(folder.resolve()) if name.startswith(("/", ".", "~")) or folder.is_dir() else name


def model_in(environment: Mapping[str, str], here: Path) -> str | None:
    """Return the model that PEER_MODEL names, if it is set."""
    name = environment.get("PEER_MODEL", "").strip()
    return model_named(name, here) if name else None
