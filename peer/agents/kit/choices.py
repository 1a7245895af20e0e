"""Sources whose pattern also fits files that must be left alone, such as copies and earlier generations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.lines import Lines
from peer.agents.kit.transcript import Transcript


@dataclass(frozen=True)
class ChosenLines(Lines):
    chosen: Callable[[Path], bool]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        if self.chosen(out.path):
            yield from super().read(cursor, out)
