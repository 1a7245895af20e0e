"""What the commands of this package return."""

from datetime import datetime

from msgspec import Struct

from peer.runtime.doctor_checks import Finding
from peer.sync.peer_status import PeerState


class DiagnosisSection(Struct):
    heading: str
    findings: list[Finding]


class Diagnosis(Struct):
    problems: int
    sections: list[DiagnosisSection]

    @property
    def exit_code(self) -> int:
        return 1 if self.problems else 0


class ListedEntry(Struct):
    hash: str
    kind: str
    id: str  # of the session, note or message that it is part of
    machine: str
    space: str
    sequence: int
    time: datetime
    body: str  # held, owed or erased


class LogListing(Struct):
    """The counts are of the whole log. The entries are only those that the caller may see."""

    held: int
    owed: int
    erased: int
    entries: list[ListedEntry]


class Started(Struct):
    pid: int


class Status(Struct):
    device: str
    name: str
    pid: int | None
    listen: str | None
    sessions: int
    fingerprint: str
    peers: list[PeerState]
    problems: list[str]
