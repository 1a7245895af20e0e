"""What is captured, and what never is."""

from typing import ClassVar
from zlib import crc32

from peer.settings import Section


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

    @property
    def withholding(self) -> int:
        """A checksum of the settings that keep whole turns out. What they withheld is read again when it changes."""
        return crc32(repr((self.exclude, self.chats)).encode()) + 1
