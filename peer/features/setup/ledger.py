"""What `peer install` has done on this machine, so that it can be checked and undone."""

from pathlib import Path

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from peer.agents.wiring import Role
from peer.features.setup.state import LEDGER
from peer.runtime.files import write_atomically


class Installation(Struct, frozen=True):
    """One agent, wired in one of its home folders: for every project, or only for `project`."""

    agent: str
    home: str
    executable: str
    roles: list[Role]
    project: str = ""
    variables: dict[str, str] = {}  # environment variables that chose its files; a later caller may lack them

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.agent, self.home, self.project


class ChangedFile(Struct):
    """A file that Peer has changed."""

    backup: str  # the path of a copy of what it held before, or "" if Peer created it
    written: str = ""  # the digest of what Peer left in it
    edited: bool = False  # whether anyone else has changed it since the backup


class Ledger(Struct):
    installations: list[Installation] = []
    disabled: set[str] = set()  # agents that `peer install` skips unless they are named
    files: dict[str, ChangedFile] = {}  # by path
    folders: set[str] = set()  # those that Peer created


def read_ledger(data_folder: Path) -> Ledger:
    path = data_folder / LEDGER.name
    try:
        return msgspec.json.decode(path.read_bytes(), type=Ledger)
    except FileNotFoundError:
        return Ledger()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise PeerError(f"{path} is damaged: {error}.", hint="Delete it, then run `peer install`.") from error


def write_ledger(data_folder: Path, ledger: Ledger) -> None:
    data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(data_folder / LEDGER.name, msgspec.json.format(msgspec.json.encode(ledger, order="deterministic")))
