"""Which places have never left this machine."""

from crdt.entry import LOCAL
from peer.memory.view import View


def local_only_places(view: View) -> set[int]:
    """Return the ids of the places that no visible entry outside the local space carries."""
    condition, values = view.condition()
    visible = f"SELECT id FROM sources WHERE space != ? AND {condition}"
    query = f"SELECT id FROM places EXCEPT SELECT place FROM place_uses WHERE source IN ({visible})"
    return {place for (place,) in view.db.execute(query, (LOCAL, *values))}
