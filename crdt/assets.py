"""Assets: files that are written once. The facts and each use stand under the asset's subject, the bytes under
`crdt.forgetting.attached` of it. All three are arrays, so that masking a secret can never hit a field's name.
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
    name: str
    size: Size
    sha256: bytes
    media_type: str
    time: int
    place: Place
    workspace: str  # its id, for an asset of no project
    speaker: Speaker
    plain: bool  # the bytes are the text, so a secret can be masked in them
    redacted: int  # how many secrets were replaced in the bytes
    remark: str  # why the text is missing or partial
    text: str

    @property
    def offsets(self) -> range:
        return range(0, self.size, PIECE_BYTES)


class Use(Struct, frozen=True, array_like=True):
    """An agent has read the asset, and perhaps says what it made of it."""

    time: int
    speaker: Speaker
    note: str = ""


class Piece(Struct, frozen=True, array_like=True):
    offset: Size
    data: Annotated[bytes, Meta(max_length=PIECE_BYTES)]
