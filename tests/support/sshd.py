"""A real OpenSSH server on loopback, whose logins land in a test machine's home and environment."""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

from tests.support.machines import eventually

SSHD = shutil.which("sshd", path=f"{os.defpath}:/usr/sbin")


def new_key(path, passphrase=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class Sshd:
    def __init__(self, folder, machine, shell="/bin/sh", noise=""):
        self.folder, self.name = folder, machine.name
        self.host_key = new_key(folder / "host_key")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        variables = shlex.join(f"{key}={value}" for key, value in (machine.environment | {"SHELL": shell}).items())
        (folder / "login").write_text(
            f'echo "${{SSH_AUTH_SOCK:-no agent}}" >> {folder}/commands\ncd {machine.home}\n{noise}\n'
            f'exec env -i {variables} {shell} -c "$SSH_ORIGINAL_COMMAND"\n'
        )
        (folder / "banner").write_text("Authorised use only\n")
        (folder / "config").write_text(f"""
            ListenAddress 127.0.0.1:{self.port}
            HostKey {folder}/host_key
            AuthorizedKeysFile {folder}/authorized_keys
            Banner {folder}/banner
            SetEnv HOME={folder}
            ForceCommand sh {folder}/login
            PidFile none
            StrictModes no
            PermitUserRC no
            PasswordAuthentication no
            KbdInteractiveAuthentication no
        """)
        if not os.geteuid():
            Path("/run/sshd").mkdir(exist_ok=True)
        self._process = subprocess.Popen([SSHD, "-D", "-f", folder / "config", "-E", folder / "log"])
        eventually(lambda: "Server listening" in self.log)

    @property
    def log(self):
        return (self.folder / "log").read_text() if (self.folder / "log").exists() else ""

    def welcome(self, machine, *lines, passphrase="", known=True):
        """Give a machine a key, this server's host key and an alias, as its owner would have."""
        ssh = machine.home / ".ssh"
        key = ssh / f"id_{self.name}"
        with (self.folder / "authorized_keys").open("a") as authorized:
            authorized.write(new_key(key, passphrase))
        with (ssh / "known_hosts").open("a") as known_hosts:
            if known:
                known_hosts.write(f"[127.0.0.1]:{self.port} {self.host_key}")
        settings = [f"Host {self.name}", *lines, "HostName 127.0.0.1", f"Port {self.port}", f"User {getpass.getuser()}"]
        with (ssh / "config").open("a") as config:
            config.write("\n".join([*settings, f"IdentityFile {key}", f"UserKnownHostsFile {ssh}/known_hosts\n"]))
        return key

    def close(self):
        self._process.kill()
        self._process.wait()
