"""Which checkpoint is current on this machine: in each project, the one that it went to last."""

from peer.memory.local_state import KEEP, Topic

VISITS = Topic("checkpoint visits", int, on_forget=KEEP)  # the time of the last visit, by the checkpoint's subject
