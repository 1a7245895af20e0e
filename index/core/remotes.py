"""Turning the URL of a git remote into host/owner/name."""

import re
from typing import NamedTuple

_URL = re.compile(r"([a-z][\w+.-]*)://(?:([^/]*)@)?(\[[^]]+\]|[^/:@]+)(?::\d*)?/+([^?#]+)", re.I)
_SCP = re.compile(r"(?:([^/]*)@)?([^/:@\\]{2,}):(?!//)/*([^?#]+)")
_SSH_HOSTS = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com", "ssh.dev.azure.com": "dev.azure.com"}


class RemoteUrl(NamedTuple):
    scheme: str
    user: str
    host: str
    path: str

    @property
    def remote(self) -> str:
        """host/owner/name, the same over SSH and HTTPS and without credentials."""
        host = _SSH_HOSTS.get(self.host.lower(), self.host.lower())
        path = self.path.rstrip("/").removesuffix(".git")
        if host == "dev.azure.com":
            path = path.removeprefix("v3/").replace("/_git/", "/")
        return f"{host}/{path.lower()}"


def parsed_url(url: str) -> RemoteUrl | None:
    """Return the parts of a remote's URL, or None for a local path."""
    if match := _URL.match(url.strip()):
        return RemoteUrl(*match.groups(""))
    if match := _SCP.match(url.strip()):
        return RemoteUrl("ssh", *match.groups(""))
    return None


def normal_remote(url: str) -> str:
    """Return a URL's host/owner/name, as it is written. A local path has none."""
    parsed = parsed_url(url)
    return parsed.remote if parsed else ""
