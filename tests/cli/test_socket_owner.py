"""A socket of another user is told nothing."""

import os
import socket

import pytest

NOBODY = 65534
pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")


@pytest.mark.parametrize("command", ["search word", "remember word", "stop", "mcp", "hook claude", "stdio"])
@pytest.mark.parametrize("foreign", ["file", "listener"])
def test_nothing_is_sent_to_another_users_socket(laptop, command, foreign, monkeypatch):
    laptop.data.mkdir()
    monkeypatch.chdir(laptop.data)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("peer.sock")
        if foreign == "file":
            os.chown("peer.sock", NOBODY, NOBODY)
        else:
            os.seteuid(NOBODY)
        try:
            listener.listen()
        finally:
            os.seteuid(0)

        ended = laptop.run(*command.split(), input="{}", check=False)

        with listener.accept()[0] as connection:
            assert connection.recv(1) == b""
    if command == "hook claude":
        assert (ended.returncode, ended.stdout) == (0, "")
    else:
        assert "belongs to another user" in ended.stdout + ended.stderr
