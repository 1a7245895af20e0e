"""A local network of namespaces on one bridge, cut off from the real one (Linux, as root)."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager


def unavailable():
    """Return the reason why such a network cannot be made here, or "" if it can."""
    for program in "ip", "nft":
        if not shutil.which(program):
            return f"needs {program}"
    return "network namespaces need root" if os.geteuid() else ""


class Lan:
    def __init__(self):
        self._prefix = f"peer-{secrets.token_hex(3)}-"
        self.addresses = {}
        self._made = []
        self._add("switch")
        self.run("switch", "ip link add lan type bridge mcast_snooping 0 && ip link set lan up")

    def prefix(self, name):
        return [shutil.which("ip"), "netns", "exec", self._prefix + name]

    def run(self, name, script):
        command = [*self.prefix(name), "sh", "-ec", script]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def plug(self, name):
        """Add a host. Return the options that make a `Machine` run on it, with Peer's default network settings."""
        self._add(name)
        port = f"port{len(self.addresses)}"
        self.run("switch", f"ip link add {port} up master lan type veth peer name eth0 netns {self._prefix}{name}")
        self.run(name, "ip link set lo up && ip link set eth0 up")
        self.readdress(name, f"10.77.0.{len(self.addresses) + 1}")
        return {"prefix": self.prefix(name), "PEER_MDNS": None, "PEER_LISTEN": None}

    def readdress(self, name, address):
        self.addresses[name] = address
        self.run(name, f"ip address flush dev eth0 && ip address add {address}/24 dev eth0")

    @contextmanager
    def dropping(self, rules):
        """Drop what arrives at each host and matches its nftables rule."""
        for name, rule in rules.items():
            chain = f"chain in {{ type filter hook input priority 0; {rule} drop; }}"
            self.run(name, f"nft 'table ip cut {{ {chain}; }}'")
        yield
        for name in rules:
            self.run(name, "nft delete table ip cut")

    def partition(self, one, other):
        """Return a context in which two groups of hosts cannot reach each other."""

        def from_any(names):
            return f"ip saddr {{ {', '.join(self.addresses[name] for name in names)} }}"

        return self.dropping(dict.fromkeys(one, from_any(other)) | dict.fromkeys(other, from_any(one)))

    def bytes_sent(self):
        return sum(int(self.run(name, "cat /sys/class/net/eth0/statistics/tx_bytes")) for name in self.addresses)

    def close(self):
        for name in self._made:
            subprocess.run(["ip", "netns", "delete", name], check=True)

    def _add(self, name):
        subprocess.run(["ip", "netns", "add", self._prefix + name], check=True)
        self._made.append(self._prefix + name)
