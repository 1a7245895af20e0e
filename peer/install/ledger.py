"""What `peer install` has done on this machine, so that it can be checked and undone."""

from pathlib import Path

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from peer.agents.wiring import Role
from peer.files import write_atomically

FILE = "wiring.json"


class Installation(Struct, frozen=True):
    agent: str
    home: str
    executable: str
    roles: list[Role]
    project: str = ""
    variables: dict[str, str] = {}  # those that chose its files, which a later caller may not have

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.agent, self.home, self.project


class Touched(Struct):
    """A file that Peer has changed."""

    backup: str  # of what it held before, or empty if Peer made it
    written: str = ""  # the digest of what Peer left in it
    edited: bool = False  # whether anyone else has changed it since the backup


class Ledger(Struct):
    installations: list[Installation] = []
    disabled: set[str] = set()
    files: dict[str, Touched] = {}
    folders: set[str] = set()  # made by Peer


def read_ledger(folder: Path) -> Ledger:
    try:
        return msgspec.json.decode((folder / FILE).read_bytes(), type=Ledger)
    except FileNotFoundError:
        return Ledger()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise PeerError(f"{folder / FILE} is damaged: {error}.", hint="Delete it, then run `peer install`.") from error


def write_ledger(folder: Path, ledger: Ledger) -> None:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(folder / FILE, msgspec.json.format(msgspec.json.encode(ledger, order="deterministic")))
