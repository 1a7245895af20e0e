"""Parsing TCP addresses, and listing this machine's own."""

from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

from crdt.errors import BadArguments

VIRTUAL_INTERFACES = "br-", "bridge", "docker", "lxc", "podman", "tailscale", "tun", "utun", "virbr", "vmnet", "wg"


class TcpAddress(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse HOST:PORT, or raise an error that says how to write it."""
        with suppress(ValueError):
            parts = urlsplit(f"//{text.strip()}")
            if parts.hostname and parts.port is not None and parts.netloc == text.strip() and "@" not in text:
                parts.hostname.encode("idna")  # raises for a name that could not be looked up
                return cls(parts.hostname, parts.port)
        raise BadArguments(f"{text!r} is not an address.", hint="Write it as HOST:PORT, such as 192.168.1.20:40123.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def outside_hosts() -> list[str]:
    """Return this machine's IPv4 addresses, those of bridges and VPNs last."""
    import ifaddr

    adapters = sorted(ifaddr.get_adapters(), key=lambda adapter: adapter.name.startswith(VIRTUAL_INTERFACES))
    hosts = (ip.ip for adapter in adapters for ip in adapter.ips)
    return [host for host in hosts if isinstance(host, str) and not is_loopback(host)]


def own_hosts(listening: TcpAddress) -> list[str]:
    """Return the IPv4 addresses on which a listening socket can be advertised."""
    outside = outside_hosts()
    if listening.is_wildcard:
        return outside
    return [listening.host] if listening.host in ("127.0.0.1", *outside) else []


def reachable_at(listening: TcpAddress) -> list[TcpAddress]:
    """Return the addresses that lead to a listening socket, the likeliest first."""
    if not listening.is_wildcard:
        return [listening]
    return [TcpAddress(host, listening.port) for host in outside_hosts() or ["127.0.0.1"]]
