"""Answering a command's questions at a terminal."""

import os
import pty


class Conversation:
    """A `peer` command whose input and messages go through a terminal. Its results still go to a pipe."""

    def __init__(self, machine, *arguments):
        self._terminal, theirs = pty.openpty()
        self.process = machine.spawn(*arguments, stdin=theirs, stderr=theirs, start_new_session=True)
        os.close(theirs)

    def answer(self, prompt, line):
        """Wait for a prompt and type a line. Return all that was shown since the last answer."""
        shown = b""
        while prompt.encode() not in shown:
            shown += os.read(self._terminal, 4096)
        os.write(self._terminal, f"{line}\n".encode())
        return shown.decode()

    def wait(self):
        """Return the command's exit status."""
        status = self.process.wait(60)
        os.close(self._terminal)
        return status
