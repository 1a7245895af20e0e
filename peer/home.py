"""Where a user's data lives. It depends on HOME alone, so a desktop, SSH and cron all reach the same peer."""

import os

LOG = "log.db"
SETTINGS = "settings.toml"
INDEX, ROUTER = "index", "router"
SOCKET = "peer.sock"
LOCK = "peer.lock"
DIAGNOSTICS = "diagnostics.txt"


def data_folder() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("PEER_HOME") or "~/.peer"))
