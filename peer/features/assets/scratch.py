"""Temporary files for an asset's bytes. They have no name, so not even a crash leaves one behind."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedRandom

from crdt.errors import PeerError
from peer.runtime.machine import Machine


@contextmanager
def scratch_files(machine: Machine) -> Iterator[Callable[[], BufferedRandom]]:
    """Give a function that makes empty files, and close them all afterwards."""
    folder = machine.folder if machine.writable else None
    try:
        with ExitStack() as files:
            yield lambda: files.enter_context(tempfile.TemporaryFile(dir=folder))
    except ConnectionError:  # the caller has gone, which is no fault of the disk's
        raise
    except OSError as error:
        raise PeerError(f"The file could not be copied: {error.strerror}.") from error
