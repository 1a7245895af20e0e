"""The web page's local state."""

from msgspec import Struct

from peer.memory.local_state import KEEP, LocalFiles, Topic


class Lease(Struct):
    """A record that a page was open lately, so that the next run listens where that page will look for it."""

    port: int
    key: str
    until: int


LEASES = Topic("ui", Lease, on_forget=KEEP)
LEASE_KEY = "lease"
REDIRECTS = LocalFiles("peer-login-", on_forget=KEEP)  # each holds a ticket, and is deleted with that
