"""Which assets have been searched for forgotten secrets on this machine."""

from peer.memory.local_state import KEEP, Topic

# By the asset's subject: a digest of the forgotten secrets that its bytes are known not to hold.
CLEARED = Topic("assets cleared", bytes, on_forget=KEEP)
