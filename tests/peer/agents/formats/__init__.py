"""One session in every format that Peer reads. Each turn has a prompt, a command that fails, an edit and a reply."""

from tests.peer.agents.formats import databases, lines, whole_files  # noqa: F401 (they fill the table)
from tests.peer.agents.formats.story import CWD, FORMATS, Turn, story

__all__ = ["CWD", "FORMATS", "Turn", "story"]
