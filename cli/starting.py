"""Becoming or starting the one background peer of a data folder."""

import fcntl
import os
import socket
import subprocess
import sys
from pathlib import Path

from peer import home
from peer.wire import Unreachable, with_socket_path


def claim(folder: str, *, wait: bool = False) -> tuple[int, int] | None:
    """Lock a data folder and listen on its socket. Return both descriptors, or None if another peer has the lock.

    The kernel drops the lock with its holder, so none is ever stale and no process id has to be trusted.
    """
    try:
        Path(folder).mkdir(mode=0o700, parents=True, exist_ok=True)
        _refuse_foreign_folder(Path(folder))
        lock = os.open(Path(folder, home.LOCK), os.O_RDWR | os.O_CREAT, 0o600)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            os.close(lock)
            return None
        Path(folder).chmod(0o700)
        Path(folder, home.SOCKET).unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        with_socket_path(listener.bind, folder)
        listener.listen(socket.SOMAXCONN)
    except OSError as error:
        hint = "Run the command outside any sandbox, or set PEER_HOME to a folder of your own."
        raise Unreachable(f"The background peer cannot start in {folder}: {error.strerror}.", hint) from error
    return lock, listener.detach()


def _refuse_foreign_folder(folder: Path) -> None:
    """Raise if another program's folder has a subfolder with one of Peer's names, whose files Peer would delete."""
    taken = [name for name in (home.INDEX, home.ROUTER) if (folder / name).exists()]
    is_ours = folder.name == ".peer" or (folder / home.LOCK).exists() or (folder / home.LOG).exists()
    if taken and not is_ours:
        raise Unreachable(f"{folder / taken[0]} is not Peer's.", "Set PEER_HOME to a new or empty folder.")


def start_if_down(folder: str) -> bool:
    """Start a background peer unless one runs, and return whether one was started.

    It inherits the lock and the socket, so that callers can queue up while it loads.
    """
    descriptors = claim(folder)
    if not descriptors:
        return False
    with Path(folder, home.DIAGNOSTICS).open("ab") as diagnostics:
        subprocess.Popen(
            [sys.executable, "-EPm", "cli.daemon", *map(str, descriptors)],
            pass_fds=descriptors,
            stdin=subprocess.DEVNULL,
            stdout=diagnostics,
            stderr=diagnostics,
            cwd=folder,
            env=os.environ | {"PEER_HOME": folder},
            start_new_session=True,
        )
    for descriptor in descriptors:
        os.close(descriptor)
    return True
