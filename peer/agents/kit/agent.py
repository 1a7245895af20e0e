"""How an agent is described: where its data lies, and which files in there hold sessions."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.outline import Outline
from peer.agents.kit.transcript import Transcript

if TYPE_CHECKING:
    from peer.agents.wiring import Wiring


@dataclass(frozen=True)
class Source:
    """Files of one kind in a store. Each container, such as `Lines`, is a subclass."""

    pattern: str  # a glob from the store, with `*` and `**`
    _: KW_ONLY
    identity: Callable[[Path], str] | None = None  # a name that stays when the file moves; by default, its path
    companions: Callable[[Path], Iterable[Path]] | None = None  # other files whose change means reading again
    shared_depth: int | None = None  # folders deeper than this belong to one session; only recent ones are watched
    rewinds: bool = True  # whether what leaves the file is withdrawn; if not, it stays in the session
    spool: bool = False  # copies made for Peer, each under a name never used again; they are deleted once read

    appends: ClassVar[bool] = False  # whether a reading goes on where the last one ended

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        """Write what is new to `out`. Yield wherever the cursor matches what was written, and at the end."""
        raise NotImplementedError

    def files_of(self, path: Path) -> list[Path]:
        return [path, *(self.companions(path) if self.companions else ())]

    def cost(self, size: int, cursor: Cursor) -> int:
        """Return about how many bytes the next reading goes through."""
        return size


@dataclass(frozen=True)
class Agent:
    """`stores` are all read. Each starts with `~`, a `$VARIABLE`, or `{project}` for every project known here."""

    name: str
    title: str
    stores: tuple[str, ...]
    sources: tuple[Source, ...]
    listed_stores: Callable[[Path], Iterable[Path]] | None = None  # further stores that a file in a store names
    signs: tuple[str, ...] = ()  # folders that make it worth asking for those, even if no store exists
    wiring: "Wiring | None" = None

    @property
    def outline(self) -> Outline:
        patterns, depths = tuple(one.pattern for one in self.sources), tuple(one.shared_depth for one in self.sources)
        return Outline(self.stores, patterns, depths, bool(self.listed_stores), self.signs)
