"""`peer config`: reading and changing the settings."""

import tomllib
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from peer.runtime.call import Call
from peer.runtime.operation import Access, Group, described, operation
from peer.runtime.settings import BadSettings, Section, sections

Key = Annotated[str, described("a setting, as TABLE.NAME")]


class Config(Struct):
    path: str
    settings: dict[str, Any]


def setting_keys() -> dict[str, type[Section]]:
    """Return every setting's name, as TABLE.NAME, with the section that holds it."""
    tables = sorted(sections().items())
    return {f"{table}.{name}": section for table, section in tables for name in section.__struct_encode_fields__}


def _section_and_name(key: str) -> tuple[type[Section], str]:
    section = setting_keys().get(key)
    if not section:
        raise PeerError(f"There is no setting called {key}.", hint="`peer config` lists them.")
    return section, key.partition(".")[2]


@operation("config", Group.UPKEEP, Access.ADMIN)
async def config(call: Call, key: Key | None = None) -> Config:
    """Show the settings, or one of them."""
    settings = call.machine.settings
    values = {}
    for shown_key in [key] if key else setting_keys():
        section, name = _section_and_name(shown_key)
        values[shown_key] = msgspec.to_builtins(settings(section))[name]
    return Config(str(settings.path), values)


@operation("config set", Group.UPKEEP, Access.ADMIN)
async def set_(
    call: Call, key: Key, values: Annotated[list[str], described("its value, or a list's values")]
) -> Config:
    """Change a setting. It takes effect at once."""
    call.require_command_line("change settings")
    section, name = _section_and_name(key)
    # The shell has taken the quotes off, so try the words as TOML, as a string and as a list, until the type fits.
    readings: list[object] = [values]
    if len(values) == 1:
        readings.insert(0, values[0])
        with suppress(tomllib.TOMLDecodeError):
            readings.insert(0, tomllib.loads(f"value = {values[0]}")["value"])
    failures = []
    for reading in readings:
        try:
            call.machine.settings.set(section, name, section.resolved(name, reading, call.cwd))
            call.machine.announce("settings")
            return await config(call, key)
        except BadSettings as error:
            failures.append(error)
    raise PeerError(f"{key} was not changed: {failures[0].cause}")


@operation("config unset", Group.UPKEEP, Access.ADMIN)
async def unset(call: Call, key: Key) -> Config:
    """Return a setting to its default."""
    call.require_command_line("change settings")
    call.machine.settings.set(*_section_and_name(key), None)
    return await config(call, key)
