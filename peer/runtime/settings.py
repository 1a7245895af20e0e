"""The settings file. Each feature declares its own table as a `Section`."""

import tomllib
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import msgspec

from crdt.errors import PeerError
from peer.runtime import registry
from peer.runtime.files import write_atomically


class Section(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One table of the settings file. Its fields are the settings, with their defaults."""

    table: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if _sections.setdefault(cls.table, cls) is not cls:
            raise ValueError(f"Two settings tables are called {cls.table}.")

    @classmethod
    def resolved(cls, key: str, value: object, cwd: str) -> object:
        """Return what to store for a value that was typed in the folder `cwd`."""
        return value


_sections: dict[str, type[Section]] = {}


class BadSettings(PeerError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(f"The settings cannot be used: {cause}", hint=f"Correct {path}.")
        self.cause = cause


S = TypeVar("S", bound=Section)


def sections() -> dict[str, type[Section]]:
    """Return every table that a feature declares. This imports them all."""
    registry.services()
    registry.load("operations")
    return _sections


class Settings:
    """The settings file. It is read at each use, so that a change needs no restart."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._parsed: tuple[str, dict[str, Any]] = "", {}  # the last text and its tables; threads share the pair

    def __call__(self, section: type[S]) -> S:
        """Return a section as it is now. A broken file raises rather than falling back to defaults."""
        return self._section(self._text(), section)

    def set(self, section: type[Section], key: str, value: object) -> None:
        """Change one value, keeping the file's comments. None restores the default."""
        import tomlkit

        old_text = self._text()
        self._tables(old_text)  # raises if the file is broken
        document = tomlkit.parse(old_text)
        table = document.setdefault(section.table, tomlkit.table())
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
        new_text = tomlkit.dumps(document)
        self._section(new_text, section)  # raises if the value is not allowed
        write_atomically(self.path, new_text.encode())

    def _text(self) -> str:
        try:
            return self.path.read_text("utf-8-sig")
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeDecodeError) as error:
            raise BadSettings(self.path, error) from error

    def _tables(self, text: str) -> dict[str, Any]:
        last_text, tables = self._parsed
        if text != last_text:
            try:
                tables = tomllib.loads(text)
            except tomllib.TOMLDecodeError as error:
                raise BadSettings(self.path, error) from error
            self._parsed = text, tables
        return tables

    def _section(self, text: str, section: type[S]) -> S:
        tables = self._tables(text)
        # A misspelt table would silently drop an exclusion or a policy. `sections` is slow, so it is asked last.
        for name in tables:
            if name not in _sections and name not in sections():
                raise BadSettings(self.path, f"`{name}` is not one of the tables {', '.join(sorted(sections()))}")
        try:
            return msgspec.convert(tables.get(section.table, {}), section)
        except msgspec.ValidationError as error:
            raise BadSettings(self.path, f"in [{section.table}], {error}") from error
