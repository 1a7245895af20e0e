"""The files that `peer install` keeps in the data folder.

It runs without a `Machine`, so it joins these names to the data folder itself.
"""

from peer.memory.local_state import KEEP, LocalFiles

LEDGER = LocalFiles("wiring.json", on_forget=KEEP)
# Agents' settings files as they were before `peer install`. Forgetting touches neither those files nor these copies.
BACKUPS = LocalFiles("backups", on_forget=KEEP)
SERVICE_SECRETS = LocalFiles("service-environment.json", on_forget=KEEP)  # such as a proxy's address with its password
