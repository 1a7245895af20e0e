"""Refusing a data folder on which SQLite's WAL and file locks are unsafe."""

from pathlib import Path

import psutil

from crdt.errors import PeerError

SHARED = {"nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "webdav", "9p", "drvfs", "vboxsf", "virtiofs", "prl_fs"}
SHARED |= {"afs", "ceph", "lustre", "gpfs", "sshfs", "vmhgfs-fuse", "glusterfs", "grpcfuse", "rclone"}


def require_local_disk(folder: Path) -> None:
    real = folder.resolve()
    mounts = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    kind = next((mounts[parent] for parent in (real, *real.parents) if parent in mounts), "").removeprefix("fuse.")
    if kind in SHARED:
        hint = "Set PEER_HOME to a folder on a local disk, or make the data folder a symbolic link to one."
        raise PeerError(f"{folder} is on a shared file system ({kind}), where the log would be damaged.", hint=hint)
