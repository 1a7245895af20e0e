"""The settings file. Each feature declares its own table as a `Section`."""

import tomllib
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from crdt.errors import PeerError
from peer.features import load_all
from peer.files import write_atomically


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    table: ClassVar[str]


class BadSettings(PeerError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"The settings cannot be used: {cause}", hint=f"Correct {path}.")
        self.cause = cause


S = TypeVar("S", bound=Section)


def sections() -> dict[str, type[Section]]:
    return {section.table: section for section in Section.__subclasses__()}


class Settings:
    """Follows the file, so that a change needs no restart."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parsed: tuple[str, dict[str, Any]] = "", {}

    def __call__(self, section: type[S]) -> S:
        """Return a section as it is now. A broken file raises rather than falling back to defaults."""
        return self._section(self._text(), section)

    def set(self, section: type[Section], key: str, value: object) -> None:
        """Change one value, keeping the file's comments. None restores the default."""
        import tomlkit

        self._tables(self._text())
        document = tomlkit.parse(self._text())
        table = document.setdefault(section.table, tomlkit.table())
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
        self._section(text := tomlkit.dumps(document), section)
        write_atomically(self.path, text.encode())

    def _text(self) -> str:
        try:
            return self.path.read_text("utf-8-sig")
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeDecodeError) as error:
            raise BadSettings(self.path, error) from error

    def _tables(self, text: str) -> dict[str, Any]:
        parsed = self._parsed
        if text != parsed[0]:
            try:
                parsed = self._parsed = text, tomllib.loads(text)
            except tomllib.TOMLDecodeError as error:
                raise BadSettings(self.path, error) from error
        return parsed[1]

    def _section(self, text: str, section: type[S]) -> S:
        tables = self._tables(text)
        # A misspelt table would silently drop an exclusion or a policy.
        if strays := [name for name in tables if name not in sections()]:
            load_all("service", "operations")
            if strays := [name for name in strays if name not in sections()]:
                raise BadSettings(self.path, f"`{strays[0]}` is not one of the tables {', '.join(sorted(sections()))}")
        try:
            return msgspec.convert(tables.get(section.table, {}), section)
        except msgspec.ValidationError as error:
            raise BadSettings(self.path, f"in [{section.table}], {error}") from error
