import tomllib
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from crdt.errors import PeerError
from peer.api.call import Call
from peer.api.operation import Access, Group, described, operation
from peer.features import load_all
from peer.settings import BadSettings, Section, sections

Key = Annotated[str, described("a setting, as TABLE.NAME")]


class Config(Struct):
    path: str
    settings: dict[str, Any]


def keys() -> dict[str, type[Section]]:
    load_all("service", "operations")
    found = sorted(sections().items())
    return {f"{table}.{name}": section for table, section in found for name in section.__struct_encode_fields__}


def _section(key: str) -> tuple[type[Section], str]:
    if key not in keys():
        raise PeerError(f"There is no setting called {key}.", hint="`peer config` lists them.")
    return keys()[key], key.partition(".")[2]


@operation("config", Group.UPKEEP, Access.ADMIN)
async def config(call: Call, key: Key | None = None) -> Config:
    """Show the settings, or one of them."""
    settings = call.machine.settings
    named = {one: _section(one) for one in ([key] if key else keys())}
    values = {one: msgspec.to_builtins(settings(section))[name] for one, (section, name) in named.items()}
    return Config(str(settings.path), values)


@operation("config set", Group.UPKEEP, Access.ADMIN)
async def set_(
    call: Call, key: Key, values: Annotated[list[str], described("its value, or a list's values")]
) -> Config:
    """Change a setting. It takes effect at once."""
    section, name = _section(key)
    # The shell has taken the quotes off, so the setting's type decides how the words are read.
    readings: list[object] = [values]
    if len(values) == 1:
        readings.insert(0, values[0])
        with suppress(tomllib.TOMLDecodeError):
            readings.insert(0, tomllib.loads(f"value = {values[0]}")["value"])
    failures = []
    for reading in readings:
        try:
            call.machine.settings.set(section, name, reading)
            return await config(call, key)
        except BadSettings as error:
            failures.append(error)
    raise PeerError(f"{key} was not changed: {failures[0].cause}")


@operation("config unset", Group.UPKEEP, Access.ADMIN)
async def unset(call: Call, key: Key) -> Config:
    """Return a setting to its default."""
    call.machine.settings.set(*_section(key), None)
    return await config(call, key)
