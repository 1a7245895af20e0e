"""Reading and writing other programs' files, with their line ends, mode and links kept, and a private backup."""

import codecs
import stat
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from peer.agents.wiring.config_text import ConfigText, Unusable
from peer.features.setup.ledger import ChangedFile, Ledger, write_ledger
from peer.features.setup.state import BACKUPS
from peer.runtime.files import write_atomically

MAX_BYTES = 64 << 20


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()


def _is_crlf(content: bytes) -> bool:
    return content.count(b"\r\n") == content.count(b"\n") > 0


def _decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise Unusable("it is not UTF-8 text") from error
    return text.replace("\r\n", "\n") if _is_crlf(content) else text


class ConfigFile:
    """One of an agent's files, as it was when this object was made."""

    def __init__(self, path: Path, data_folder: Path, ledger: Ledger) -> None:
        self.path = path
        self._data_folder = data_folder
        self._ledger = ledger
        self.existed = path.exists()
        if self.existed and not (path.is_file() and path.stat().st_size <= MAX_BYTES):
            raise Unusable(f"it is not a regular file of at most {MAX_BYTES >> 20} MB")
        self._content = path.read_bytes() if self.existed else b""
        self.text = _decoded(self._content)
        self._record = ledger.files.get(str(path))
        self._original: bytes | None = None  # what it held before Peer first changed it
        if self._record:
            with suppress(FileNotFoundError):
                self._original = Path(self._record.backup).read_bytes() if self._record.backup else b""

    def document(self) -> ConfigText:
        """Return a new copy of the text, to be edited."""
        original = None if self._original is None else _decoded(self._original)
        return ConfigText(self.path.suffix, self.text, original)

    def write(self, text: str, *, unwired: bool) -> None:
        """Replace the file's text. `unwired` says that nothing of Peer's is left in it."""
        if self.existed and not self.path.stat().st_mode & stat.S_IWUSR:
            raise Unusable("it is read-only")
        if unwired:
            self._restore(text)
            return
        content = self._encoded(text)
        record = self._record or self._back_up()
        if record.written and record.written != _digest(self._content):
            record.edited = True
        record.written = _digest(content)
        self._ledger.folders.update(str(folder) for folder in self.path.parents if not folder.exists())
        write_ledger(self._data_folder, self._ledger)
        write_atomically(self.path, content)

    def release(self) -> None:
        """Take the file out of the ledger. Delete its backup, and the empty folders that Peer created for it."""
        record = self._ledger.files.pop(str(self.path), None)
        if record and record.backup:
            Path(record.backup).unlink(missing_ok=True)
        for folder in self.path.parents:
            if str(folder) in self._ledger.folders:
                with suppress(OSError):
                    folder.rmdir()
                    self._ledger.folders.remove(str(folder))

    def _encoded(self, text: str) -> bytes:
        """Return a text with this file's line ends and byte order mark."""
        if _is_crlf(self._content):
            text = text.replace("\n", "\r\n")
        return text.encode("utf-8-sig" if self._content.startswith(codecs.BOM_UTF8) else "utf-8")

    def _restore(self, text: str) -> None:
        """Leave the file as near as possible to how it was before Peer changed it."""
        record = self._record
        only_peer_wrote = record and not record.edited and record.written == _digest(self._content)
        if not text.strip() and not (record and record.backup):
            self.path.resolve().unlink()
        elif only_peer_wrote and self._original is not None and self._means_the_same(text, _decoded(self._original)):
            write_atomically(self.path, self._original)  # this also brings back spacing that a library changed
        else:
            write_atomically(self.path, self._encoded(text))

    def _means_the_same(self, text: str, other: str) -> bool:
        if text.split() == other.split():
            return True
        document = self.document()
        try:
            return (document.value_of(text) or None) == (document.value_of(other) or None)
        except Unusable:
            return False

    def _back_up(self) -> ChangedFile:
        record = ChangedFile(backup="")
        if self.existed:
            backup = self._data_folder / BACKUPS.name / f"{_digest(bytes(self.path))[:12]}-{self.path.name}"
            self._data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(backup, self._content)
            record.backup = str(backup)
        self._ledger.files[str(self.path)] = record
        return record
