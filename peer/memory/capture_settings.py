"""The settings that say what is captured from transcripts, and which projects never are."""

from typing import ClassVar
from zlib import crc32

from crdt.sessions import Place
from peer.memory.project_patterns import ProjectPatterns, resolved_pattern, why_unusable
from peer.runtime.machine import Machine
from peer.runtime.settings import Section


class CaptureSettings(Section, frozen=True):
    """What is taken from agents' transcripts."""

    table: ClassVar[str] = "capture"

    exclude: tuple[str, ...] = ()  # projects that are never captured: folders, remotes or short names, with `*`
    redact: tuple[str, ...] = ()  # RE2 patterns for secrets of your own
    files: bool = True  # which files were read and edited
    commands: bool = True  # commands, with their exit status and output
    output: bool = True  # what commands and tools printed
    edits: bool = True  # the text that an edit wrote and replaced
    chats: bool = False  # agents' messaging channels, where other people write

    def __post_init__(self) -> None:
        for pattern in self.exclude:
            if reason := why_unusable(pattern):
                raise ValueError(f"the exclusion {reason}")

    @classmethod
    def resolved(cls, key: str, value: object, cwd: str) -> object:
        if key != "exclude" or not isinstance(value, list) or not all(isinstance(text, str) for text in value):
            return value
        # A word that may be either a name or a folder here excludes both.
        meanings = (meaning for pattern in value for meaning in (pattern, resolved_pattern(pattern, cwd)))
        return [meaning for meaning in dict.fromkeys(meanings) if not why_unusable(meaning)]

    @property
    def exclusions_checksum(self) -> int:
        """A checksum of the settings that keep whole turns out, never 0. When it changes, those are read again."""
        return crc32(repr((self.exclude, self.chats)).encode()) + 1


def is_excluded(machine: Machine, place: Place) -> bool:
    """Say whether a place is in a project that is never captured."""
    return ProjectPatterns(machine.settings(CaptureSettings).exclude).cover(place)
