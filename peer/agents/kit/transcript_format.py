"""The base class of the ways in which agents store transcripts: JSON Lines, whole files and databases."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import ClassVar

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.transcript import Transcript


@dataclass(frozen=True)
class TranscriptFormat:
    """One kind of file in an agent's store, and how to read it."""

    pattern: str  # a glob relative to the store, with `*` and `**`
    _: KW_ONLY
    identity: Callable[[Path], str] | None = None  # returns a name that survives a move; by default, the path
    companions: Callable[[Path], Iterable[Path]] | None = None  # a change to one of these files also causes a read
    shared_depth: int | None = None  # folders deeper than this belong to one session; only recent ones are watched
    rewinds: bool = True  # whether the agent rewinds by rewriting the file without the undone turns
    spool: bool = False  # whether the files are copies made for Peer, with unique names, to be deleted once read

    appends: ClassVar[bool] = False  # whether a read continues where the last one ended

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        """Write what is new to `out`. Yield whenever the cursor is safe to save, and at the end."""
        raise NotImplementedError

    def files_of(self, path: Path) -> list[Path]:
        """Return the files to watch for changes to the transcript at `path`."""
        return [path, *(self.companions(path) if self.companions else ())]

    def cost(self, size: int, cursor: Cursor) -> int:
        """Estimate how many bytes the next read has to process."""
        return size
