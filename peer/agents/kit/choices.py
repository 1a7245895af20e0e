"""Sources whose pattern also fits files that must be left alone, such as copies and earlier generations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from peer.agents.kit.cursor import Cursor
from peer.agents.kit.documents import Document
from peer.agents.kit.lines import Lines
from peer.agents.kit.transcript import Transcript


@dataclass(frozen=True)
class ChosenLines(Lines):
    chosen: Callable[[Path], bool]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        if self.chosen(out.path):
            yield from super().read(cursor, out)


@dataclass(frozen=True)
class BestDocument(Document):
    """One session in several forms. With one `identity`, a better form that comes later replaces what was read."""

    forms: Callable[[Path], list[Path]]  # the best first

    def files_of(self, path: Path) -> list[Path]:
        forms = self.forms(path)
        return sorted(forms, key=lambda form: not form.exists()) if path in forms else [path]

    def read(self, cursor: Cursor, out: Transcript) -> Iterator[None]:
        out.path = self.files_of(out.path)[0]
        yield from super().read(cursor, out)
