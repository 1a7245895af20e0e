"""Reading and writing other programs' files, with their line ends, mode and links kept, and a private backup."""

import codecs
import stat
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from peer.agents.wiring.documents import Document, Unusable
from peer.files import write_atomically
from peer.install.ledger import Ledger, Touched, write_ledger

BACKUPS = "backups"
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
    def __init__(self, path: Path, data_folder: Path, ledger: Ledger) -> None:
        self.path, self.data_folder, self.ledger = path, data_folder, ledger
        self.existed = path.exists()
        if self.existed and not (path.is_file() and path.stat().st_size <= MAX_BYTES):
            raise Unusable(f"it is not a regular file of at most {MAX_BYTES >> 20} MB")
        self.content = path.read_bytes() if self.existed else b""
        self.text = _decoded(self.content)
        self.touched = ledger.files.get(str(path))
        self.original: bytes | None = None
        if self.touched:
            with suppress(FileNotFoundError):
                self.original = Path(self.touched.backup).read_bytes() if self.touched.backup else b""

    def document(self) -> Document:
        return Document(self.path.suffix, self.text, None if self.original is None else _decoded(self.original))

    def write(self, text: str, *, last: bool) -> None:
        """`last` says that nothing of Peer's is in the text."""
        if self.existed and not self.path.stat().st_mode & stat.S_IWUSR:
            raise Unusable("it is read-only")
        mark = codecs.BOM_UTF8 if self.content.startswith(codecs.BOM_UTF8) else b""
        content = mark + (text.replace("\n", "\r\n") if _is_crlf(self.content) else text).encode()
        if last:
            self._write_last(text, content)
            return
        touched = self.touched or self._back_up()
        touched.edited |= bool(touched.written) and touched.written != _digest(self.content)
        touched.written = _digest(content)
        self.ledger.folders.update(str(folder) for folder in self.path.parents if not folder.exists())
        write_ledger(self.data_folder, self.ledger)
        write_atomically(self.path, content)

    def release(self) -> None:
        """Drop the backup, and the folders that were made for this file."""
        if (touched := self.ledger.files.pop(str(self.path), None)) and touched.backup:
            Path(touched.backup).unlink(missing_ok=True)
        for folder in self.path.parents:
            if str(folder) in self.ledger.folders:
                with suppress(OSError):
                    folder.rmdir()
                    self.ledger.folders.remove(str(folder))

    def _write_last(self, text: str, content: bytes) -> None:
        touched = self.touched
        untouched = touched and not touched.edited and touched.written == _digest(self.content)
        if not text.strip() and not (touched and touched.backup):
            self.path.resolve().unlink()
        elif untouched and self.original is not None and self._means_the_same(text, _decoded(self.original)):
            write_atomically(self.path, self.original)  # also the spacing that a library has evened out
        else:
            write_atomically(self.path, content)

    def _means_the_same(self, text: str, other: str) -> bool:
        document = self.document()
        with suppress(Unusable):
            return text.split() == other.split() or (document.value_of(text) or None) == (
                document.value_of(other) or None
            )
        return False

    def _back_up(self) -> Touched:
        backup = self.data_folder / BACKUPS / f"{_digest(bytes(self.path))[:12]}-{self.path.name}"
        if self.existed:
            self.data_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(backup, self.content)
        self.ledger.files[str(self.path)] = Touched(str(backup) if self.existed else "")
        return self.ledger.files[str(self.path)]
