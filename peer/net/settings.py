"""The `[net]` table, and the variables that override it."""

import os
from typing import ClassVar

from msgspec import structs

from peer.settings import Section, Settings

OFF = "off"


class NetSettings(Section, frozen=True):
    table: ClassVar[str] = "net"

    listen: str = "0.0.0.0:0"  # or "off"; port 0 is any port, which is then remembered
    mdns: bool = True
    ssh_command: str = ""  # such as "ssh", to log in with that program


def net_settings(settings: Settings) -> NetSettings:
    written = settings(NetSettings)
    mdns = os.environ.get("PEER_MDNS", "").lower()
    return structs.replace(
        written,
        listen=os.environ.get("PEER_LISTEN") or written.listen,
        mdns=mdns not in ("0", "false", "no", OFF) if mdns else written.mdns,
    )
