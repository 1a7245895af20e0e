"""The local state of importing: which gstack folders are followed."""

from msgspec import Struct

from crdt.sessions import Place
from peer.memory.local_state import MASK, Topic


class ProjectState(Struct):
    """What the last reading of one gstack project found."""

    stamp: int = 0  # a checksum of its files' sizes and times
    decisions: set[bytes] = set()  # the subjects of their notes


class Watched(Struct):
    place: Place | None = None  # as chosen with --project
    projects: dict[str, ProjectState] = {}  # by folder


WATCHED = Topic("importing.watched", Watched, on_forget=MASK)  # by folder
