"""One story, told in every format that Peer reads: in each turn a prompt, a command that fails, an edit, a reply."""

from tests.agents.formats import databases, documents, lines  # noqa: F401 (they fill the table)
from tests.agents.formats.story import CWD, FORMATS, Turn, story

__all__ = ["CWD", "FORMATS", "Turn", "story"]
