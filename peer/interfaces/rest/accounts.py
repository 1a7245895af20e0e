"""Telling whether a loopback connection comes from this user, since TCP itself does not say."""

import os
import socket
import sys
from contextlib import suppress
from pathlib import Path

import psutil

Address = tuple[str, int]
ROOT = 0  # can read the token from the data folder anyway, and relays connections from Windows under WSL
MAPPED_PREFIX = bytes(10) + b"\xff\xff"  # of an IPv4 address on an IPv6 socket


def is_own_connection(client: Address, server: Address) -> bool:
    """Say whether a process of this user holds the client's end of a connection. If that is unknown, it does not."""
    if sys.platform == "linux":
        return _user_in_kernel_tables(client, server) in (os.geteuid(), ROOT)
    return is_held_by_own_process(client, server)


def _user_in_kernel_tables(client: Address, server: Address) -> int | None:
    for table, prefix in ("tcp", b""), ("tcp6", MAPPED_PREFIX):
        ends = [_as_listed(client, prefix), _as_listed(server, prefix)]
        with suppress(OSError), Path("/proc/net", table).open() as rows:
            for fields in map(str.split, rows):
                # A socket that its process has closed has no inode, and is listed as root's.
                if fields[1:3] == ends and fields[9] != "0":
                    return int(fields[7])
    return None


def _as_listed(address: Address, prefix: bytes) -> str:
    """Spell an address as Linux lists it: each 32-bit word as this processor reads it, and then the port."""
    host, port = address
    words = memoryview(prefix + socket.inet_aton(host)).cast("I")
    return "".join(f"{word:08X}" for word in words) + f":{port:04X}"


def is_held_by_own_process(client: Address, server: Address) -> bool:
    """Look through the sockets of this user's processes, which is all that macOS shows to anyone but root."""
    for process in reversed(list(psutil.process_iter())):  # a script that calls is among the newest
        with suppress(psutil.Error, OSError):
            if process.uids().effective != os.geteuid():
                continue
            for connection in process.net_connections("tcp"):
                ends = [(end[0].removeprefix("::ffff:"), end[1]) for end in (connection.laddr, connection.raddr) if end]
                if ends == [client, server]:
                    return True
    return False
