import shutil

import pytest

from tests.peer.sync.nodes import Nodes
from tests.support import networks
from tests.support.sshd import SSHD, Sshd


@pytest.fixture
async def nodes(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("PEER_LISTEN", "127.0.0.1:0")
    monkeypatch.setenv("PEER_MDNS", "0")
    made = Nodes(tmp_path, monkeypatch)
    yield made
    await made.close()
    assert not [record for record in caplog.get_records("call") if record.levelname == "ERROR"]


@pytest.fixture
def lan():
    if reason := networks.unavailable():
        pytest.skip(reason)
    made = networks.Lan()
    yield made
    made.close()


@pytest.fixture
def sshd(tmp_path):
    if not SSHD:
        pytest.skip("needs OpenSSH's sshd")
    started = []

    def start(machine, shell="sh", **options):
        if not shutil.which(shell):
            pytest.skip(f"needs {shell}")
        started.append(Sshd(tmp_path / f"sshd-{machine.name}", machine, shutil.which(shell), **options))
        return started[-1]

    yield start
    for server in started:
        server.close()
