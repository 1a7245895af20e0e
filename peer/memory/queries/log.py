"""The log as a list of entries, without their bodies."""

from itertools import islice

from crdt.store import EntryRow
from peer.memory.view import View


def latest_entries(view: View, limit: int, kind: str | None = None) -> list[EntryRow]:
    """Return the newest entries that the caller may see, the newest first."""
    visible = (row for row in view.store.newest_first(kind) if view.allows_entries([row.entry]))
    return list(islice(visible, limit))
