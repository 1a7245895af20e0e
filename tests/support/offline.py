"""A network that holds only loopback, for programs that must reach nothing else (Linux, as root)."""

import ctypes
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000


def leave_network():
    """Move the calling thread, and all that it starts from now on, into a new network namespace."""
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):  # os.unshare needs Python 3.12
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


@contextmanager
def offline():
    """Yield an executor whose sockets and child processes all belong to one new network namespace."""
    with ThreadPoolExecutor(max_workers=1) as network:
        network.submit(leave_network).result()
        yield network
