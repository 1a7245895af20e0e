"""Finding the host behind an SSH alias.

The configuration is read here, because `ssh -G` and asyncssh both run the commands of `Match exec`, and may ask DNS.
A block that depends on such a command is passed over: which project a folder is must not vary with the network.
"""

import getpass
import glob
import ipaddress
import os
import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path

from peer.memory.config_cache import ConfigCache, read_or_empty

SYSTEM_CONFIG = Path("/etc/ssh/ssh_config")
MAX_INCLUDE_DEPTH = 16
_LINE = re.compile(r"^[ \t]*(host|match|include|hostname|hostkeyalias|user|proxy\w+)[ \t=]+(.+)", re.I | re.M)


def host_behind(alias: str, user: str = "", config_file: str = "") -> str:
    """Return the name of the host that ssh reaches for an alias. `config_file` is what `ssh -F` would be given."""
    files = Path.home() / ".ssh/config", SYSTEM_CONFIG
    if config_file:
        return _cache((alias, user, (Path(os.path.expanduser(os.path.expandvars(config_file))),)))  # noqa: PTH111 (never raises)
    return _cache((alias, user, files))


class _Lookup:
    """Collects the options for one alias. As in ssh, the first value of each option counts."""

    def __init__(self, alias: str, user: str) -> None:
        self.alias = alias
        self.options = {"user": user} if user else {}
        self.paths: set[Path] = set()
        self.is_final_pass = False
        self.wants_final_pass = False

    @property
    def host_name(self) -> str:
        return self.options.get("hostname", "%h").replace("%h", self.alias).lower()

    def read(self, file: Path, include_folder: Path, including: tuple[Path, ...] = ()) -> None:
        if file in including or len(including) > MAX_INCLUDE_DEPTH:
            return
        self.paths.add(file)
        applies = True
        for written_keyword, rest in _LINE.findall(read_or_empty(file)):
            keyword = written_keyword.lower()
            words = _words(rest)
            if keyword == "host":
                applies = _matches(self.alias, words)
            elif keyword == "match":
                applies = self._meets(words)
            elif applies and keyword == "include":
                for included in self._included_files(words, include_folder):
                    self.read(included, include_folder, (*including, file))
            elif applies and words:
                self.options.setdefault(keyword, words[0])

    def _included_files(self, patterns: list[str], folder: Path) -> list[Path]:
        files = []
        for pattern in patterns:
            path = folder / os.path.expanduser(os.path.expandvars(pattern))  # noqa: PTH111 (never raises)
            self.paths |= {path, path.parent}  # a file that is added later changes one of them
            files += [Path(name) for name in sorted(glob.glob(str(path)))]  # noqa: PTH207 (the pattern is absolute)
        return files

    def _meets(self, criteria: list[str]) -> bool:
        """Say whether all the criteria of a `Match` line hold."""
        local_user = _local_user()
        values = {
            "host": self.host_name,
            "originalhost": self.alias,
            "user": self.options.get("user", local_user),
            "localuser": local_user,
        }
        words = (part for word in criteria for part in word.split("=", 1))
        for word in words:
            criterion = word.lower().removeprefix("!")
            if criterion == "all":
                holds = True
            elif criterion in ("final", "canonical"):
                self.wants_final_pass |= criterion == "final"
                holds = self.is_final_pass
            elif criterion in values:
                holds = _matches(values[criterion], next(words, "").split(","))
            else:
                return False
            if holds == word.startswith("!"):
                return False
        return True

    def is_only_a_route(self) -> bool:
        """Say whether `HostName` tells how to get there rather than which host it is, as a tunnel's end does."""
        name = self.host_name
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            address = None
        if name == "localhost" or (address and (address.is_loopback or address.is_unspecified)):
            return True
        # Behind two jump hosts, the same private address or short name means two machines.
        is_proxied = any(self.options.get(option, "none") != "none" for option in ("proxyjump", "proxycommand"))
        if address:
            return "." in self.alias or (is_proxied and address.is_private)
        return is_proxied and "." not in name


def _resolve(key: tuple[str, str, tuple[Path, ...]]) -> tuple[str, set[Path]]:
    alias, user, files = key
    lookup = _Lookup(alias, user)
    while True:
        for file in files:
            lookup.read(file, file.parent if file == SYSTEM_CONFIG else Path.home() / ".ssh")
        if lookup.is_final_pass or not lookup.wants_final_pass:
            break
        lookup.is_final_pass = True
    if not lookup.is_only_a_route():
        return lookup.host_name, lookup.paths
    key_alias = lookup.options.get("hostkeyalias", "")
    return (key_alias if "." in key_alias else alias).lower(), lookup.paths


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text, comments=True)
    except ValueError:
        return []


def _matches(name: str, patterns: list[str]) -> bool:
    """Say whether a name matches one of ssh's patterns, and none of those that begin with `!`."""
    matching = [pattern for pattern in patterns if fnmatchcase(name.lower(), pattern.lower().removeprefix("!"))]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def _local_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        return ""


_cache = ConfigCache(_resolve)
