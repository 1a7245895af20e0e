"""What each agent session has read on this machine."""

from msgspec import Struct

from peer.memory.local_state import KEEP, Topic


class InboxState(Struct):
    """It holds only times, ids and arrival numbers."""

    since: int  # nothing written before this time is delivered, however late it arrives
    began: int  # when the session began
    used: int = 0  # when this was last written
    floors: dict[int, int] = {}  # by project: the arrival number up to which everything is read
    read: dict[str, int] = {}  # arrival numbers by message id: those above a floor, and the latest others
    withheld: list[int] = []  # arrival numbers of messages that a hook could not inject, but that an inbox may show


INBOXES = Topic("inbox", InboxState, on_forget=KEEP)  # by session id
