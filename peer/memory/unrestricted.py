"""All of the memory and its log, whatever the trust policy says.

This is for the few jobs that must not miss anything: forgetting, verifying, and deciding who is in a space. An import
contract names the features that may use it. An operation that shows text from here must be `Access.ADMIN`.
"""

from crdt.log import Log
from crdt.replica import Replica
from index.core.scope import UNRESTRICTED
from index.reader.index import Index
from peer.memory.view import Memory, View


class UnrestrictedMemory(Memory):
    @property
    def replica(self) -> Replica:
        """The log for reading. It is also there where the background peer cannot be reached."""
        return self.call.machine.replica

    @property
    def log(self) -> Log:
        """The log for writing. Nothing appended here is redacted or placed, so it must hold no new text."""
        return self.call.machine.log

    def _view_of(self, index: Index) -> View:
        return View(index, UNRESTRICTED, self.call)
