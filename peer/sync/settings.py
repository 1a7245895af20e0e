"""The `[net]` table of the settings, and the environment variables that override it."""

import os
from typing import ClassVar

from msgspec import structs

from peer.runtime.settings import Section, Settings

OFF = "off"


class NetSettings(Section, frozen=True):
    table: ClassVar[str] = "net"

    listen: str = "0.0.0.0:0"  # or "off"; port 0 is any port, which is then remembered
    mdns: bool = True
    ssh_command: str = ""  # such as "ssh", to log in with that program


def net_settings(settings: Settings) -> NetSettings:
    """Return the `[net]` settings, with PEER_LISTEN and PEER_MDNS applied."""
    net = settings(NetSettings)
    if listen := os.environ.get("PEER_LISTEN"):
        net = structs.replace(net, listen=listen)
    if mdns := os.environ.get("PEER_MDNS"):
        net = structs.replace(net, mdns=mdns.lower() not in ("0", "false", "no", OFF))
    return net
