"""Assets: files that are stored in the log and never edited.

An asset's description and its uses have the asset's subject. Its bytes have the subject that `crdt.forgetting.attached`
derives from it. All three are encoded as arrays, so that masking a secret can never overwrite a field's name.
"""

from typing import Annotated

from msgspec import Meta, Struct

from crdt.messages import Speaker
from crdt.sessions import Place

ASSET, USE, PIECE = "asset", "asset.use", "asset.piece"
MAX_ASSET = 256 << 20
PIECE_BYTES = 256 << 10

Size = Annotated[int, Meta(ge=0, le=MAX_ASSET)]


class Asset(Struct, frozen=True, array_like=True):
    """A file's description and its searchable text."""

    name: str
    size: Size
    sha256: bytes
    media_type: str
    time: int
    place: Place
    workspace: str  # the workspace's id, for an asset that belongs to no project
    speaker: Speaker
    plain: bool  # the bytes are the text, so a secret can be masked in them
    redacted: int  # how many secrets were replaced in the bytes
    remark: str  # why the text is missing or partial
    text: str

    @property
    def offsets(self) -> range:
        """The offset at which each piece of the file starts."""
        return range(0, self.size, PIECE_BYTES)


class Use(Struct, frozen=True, array_like=True):
    """A record that an agent has read the asset, with its note on it if it left one."""

    time: int
    speaker: Speaker
    note: str = ""


class Piece(Struct, frozen=True, array_like=True):
    """One part of an asset's bytes."""

    offset: Size
    data: Annotated[bytes, Meta(max_length=PIECE_BYTES)]
