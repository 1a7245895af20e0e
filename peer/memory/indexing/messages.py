"""The requests that `Indexing` puts on the worker's queue, and the reports that the worker sends back."""

from dataclasses import dataclass

from index.models.library import Models
from index.projections.layout import Position
from index.reader.index import Index


@dataclass(frozen=True)
class LogChanged:
    """The log has new entries or erasures."""

    is_burst: bool  # many notes and messages are arriving, so several should share a commit


@dataclass(frozen=True)
class ReadersChanged:
    """The first slow read has begun, or the last has ended."""

    active: bool


@dataclass(frozen=True)
class Commit:
    """Commit as soon as the entry with this arrival number is applied, even in the middle of an import."""

    arrival: int


@dataclass(frozen=True)
class Rebuild:
    """Build the index anew. `Committed.rebuilt` reaches this request's number when that is done."""

    number: int


@dataclass(frozen=True)
class Purge:
    """Take what was erased, up to the erasure with this number, out of the files at once, because a caller waits."""

    erasure: int


@dataclass(frozen=True)
class UseModels:
    """Embed with these models. It is sent again when a model's files have been fetched."""

    models: Models


@dataclass(frozen=True)
class Embed:
    """Embed at full speed, because a caller waits. `Embedded.number` reaches this request's number at the end."""

    number: int


@dataclass(frozen=True)
class CancelEmbed:
    """The caller of an `Embed` request no longer waits."""

    number: int


@dataclass(frozen=True)
class Stop:
    """Commit, save the graph and end the thread."""


Request = LogChanged | ReadersChanged | Commit | Purge | Rebuild | UseModels | Embed | CancelEmbed | Stop


@dataclass(frozen=True)
class Working:
    """The worker is applying entries or embedding. It says so a few times a second, for progress bars."""

    applied: int  # the last arrival number that is applied, though perhaps not committed


@dataclass(frozen=True)
class Committed:
    """Everything up to `position` can be read in `index`, which is a new object after a rebuild."""

    index: Index
    position: Position
    rebuilt: int  # the number of the last `Rebuild` request that is done, or 0


@dataclass(frozen=True)
class Embedded:
    """Every committed text has its vectors, or there is no embedder to make them."""

    number: int  # that of the last `Embed` request, or 0


Report = Working | Committed | Embedded
