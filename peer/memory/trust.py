"""The trust policy: whose memory may be shown to a person, given to an agent that asks, or injected unasked."""

from collections.abc import Collection

from crdt.keys import DeviceId
from index.core.ids import ID_LENGTH
from index.core.machines import Machines
from index.core.scope import Visibility
from peer.runtime.call import Interface
from peer.runtime.machine import Machine
from peer.runtime.settings import Section

ALL, OWN, THIS = "all", "own", "this"
SPACE = "space:"


class Trust(Section, frozen=True):
    """Whose memory may appear where: `all`, `own` (your devices), `this`, a machine's name or id, or `space:NAME`."""

    table = "trust"
    search: tuple[str, ...] = (ALL,)
    mcp: tuple[str, ...] = (ALL,)
    inject: tuple[str, ...] = (OWN,)


def visibility_for(machine: Machine, interface: Interface) -> Visibility:
    """Return what may be shown through an interface, by the settings and rosters as they are now."""
    trust = machine.settings(Trust)
    origins = {
        Interface.CLI: trust.search,
        Interface.MCP: trust.mcp,
        Interface.REST: trust.mcp,
        Interface.HOOK: trust.inject,
    }[interface]
    authors = authors_allowed(Machines.of(machine.replica), origins)
    return Visibility(authors, after_revocation=interface is not Interface.HOOK)


def authors_allowed(machines: Machines, origins: Collection[str]) -> frozenset[DeviceId] | None:
    """Return the keys that a setting's values allow, or None for everyone. A value that is unclear allows nobody."""
    if ALL in origins:
        return None
    return frozenset(key for origin in origins for key in _keys_of(machines, origin))


def _keys_of(machines: Machines, origin: str) -> Collection[DeviceId]:
    if origin == OWN:
        return machines.own
    if origin == THIS:
        return machines.keys_of(machines.me)
    if origin.startswith(SPACE):
        name = origin.removeprefix(SPACE)
        rosters = [roster for roster in machines.rosters.values() if name and roster.name == name]
        return rosters[0].authors if len(rosters) == 1 else ()
    # Anyone can choose any name, or make a key that begins with a few chosen digits. So one's own devices come first,
    # an id must be whole, and a name that two other machines share counts for neither.
    keys = machines.matching(origin, machines.own, ID_LENGTH) or machines.matching(origin, machines.names, ID_LENGTH)
    if latest := machines.latest_key(keys):
        return machines.keys_of(latest)
    return keys & machines.own
