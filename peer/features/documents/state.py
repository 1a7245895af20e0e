"""Which documents this machine has read."""

from msgspec import Struct

from peer.memory.local_state import DropWith, Topic


class DocumentState(Struct):
    """What this machine last read of a file."""

    root: str  # the project's folder
    stamp: tuple[int, int]  # the file's size and time of change
    subjects: list[bytes]  # of its sections
    followed: bool = True  # false if the caller's path meant another file than the background peer's, which is not read


# By path. A file of which only some sections are forgotten must still be read again when it changes.
DOCUMENTS = Topic("documents", DocumentState, on_forget=DropWith(lambda _, state: state.subjects, needs_all=True))
