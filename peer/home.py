"""The data folder and the names in it.

Only HOME and PEER_HOME decide where it is, so that a desktop, SSH and cron all reach the same peer.
"""

import os

LOG = "log.db"
SPARE = "log.spare"  # a second copy of the log's key and of the entries that it cannot do without
DAMAGED = "damaged-log"  # begins the names of the files that `peer verify` keeps aside
SETTINGS = "settings.toml"
INDEX = "index"
ROUTER = "router"  # the full outputs behind digests
SOCKET = "peer.sock"
LOCK = "peer.lock"
DIAGNOSTICS = "diagnostics.txt"


def data_folder() -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get("PEER_HOME") or "~/.peer"))
