"""What the background peer needs of the operating system: a local disk, and an allocator that gives memory back."""

import ctypes
from pathlib import Path

from crdt.errors import PeerError

SHARED_FILE_SYSTEMS = frozenset(
    "9p afpfs afs ceph cifs drvfs glusterfs gpfs grpcfuse lustre nfs nfs4 prl_fs rclone smb3 smbfs sshfs vboxsf "
    "virtiofs vmhgfs-fuse webdav".split()
)
M_ARENA_MAX = -8  # from glibc's malloc.h
_libc = ctypes.CDLL(None)


def require_local_disk(folder: Path) -> None:
    """Raise if a folder is on a shared file system, where SQLite's WAL and file locks are unsafe."""
    file_system = _file_system_of(folder.resolve())
    if file_system in SHARED_FILE_SYSTEMS:
        raise PeerError(
            f"{folder} is on a shared file system ({file_system}), where the log would be damaged.",
            hint="Set PEER_HOME to a folder on a local disk, or make the data folder a symbolic link to one.",
        )


def _file_system_of(path: Path) -> str:
    import psutil

    types = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    for folder in path, *path.parents:
        if folder in types:
            return types[folder].removeprefix("fuse.")
    return ""


def share_arenas() -> None:
    """Make all threads share two of glibc's arenas. Call this before any thread has started.

    Otherwise each of some twenty threads keeps freed memory of its own. Other C libraries lack the call.
    """
    if mallopt := getattr(_libc, "mallopt", None):
        mallopt(M_ARENA_MAX, 2)


def return_free_memory() -> None:
    """Give freed memory back to the system. glibc keeps it until it is asked, and other C libraries lack the call."""
    if malloc_trim := getattr(_libc, "malloc_trim", None):
        malloc_trim(0)
