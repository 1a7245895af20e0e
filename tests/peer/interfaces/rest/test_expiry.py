"""What stops working after a restart, or with time."""

import asyncio
import os
import socket
from urllib.parse import urlsplit

import pytest

from crdt.clock import wall_ms
from crdt.sessions import Place
from peer.interfaces.rest import sessions
from peer.interfaces.rest.accounts import is_held_by_own_process, is_own_connection
from peer.interfaces.rest.state import SESSIONS, ApiSession
from tests.support.rest import Rest

NOBODY = 65534
DAY_MS = 86_400_000


def status_for_another_user(rest):
    os.seteuid(NOBODY)
    try:
        connection = socket.socket()
    finally:
        os.seteuid(0)
    address = urlsplit(rest.url)
    with connection:
        connection.connect((address.hostname, address.port))
        headers = f"Host: {address.netloc}\r\nAuthorization: Bearer {rest.token}"
        connection.sendall(f"GET /v1/status HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        return int(connection.recv(100).split()[1])


@pytest.mark.skipif(os.geteuid() != 0, reason="acting as another user needs root")
def test_a_token_that_a_borrower_of_the_port_may_have_is_useless_to_other_users(laptop):
    rest = Rest.of(laptop)
    assert status_for_another_user(rest) == 200
    laptop.stop()
    socket.create_server(("127.0.0.1", urlsplit(rest.url).port)).close()

    assert Rest.of(laptop).token == rest.token
    assert status_for_another_user(rest) == 401
    assert rest.request("GET", "status").status == 200
    assert status_for_another_user(Rest.of(laptop, "--new-token")) == 200


@pytest.mark.parametrize("is_own", [is_own_connection, is_held_by_own_process])
@pytest.mark.parametrize(("family", "host"), [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::ffff:127.0.0.1")])
def test_a_connection_is_ones_own_only_while_ones_process_holds_it(is_own, family, host):
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(family) as client:
        client.connect((host, listener.getsockname()[1]))
        accepted, address = listener.accept()
        with accepted:
            assert is_own(address, listener.getsockname())
            client.close()
            assert not is_own(address, listener.getsockname())


async def test_a_session_expires_after_a_week_without_use(local, monkeypatch):
    machine = (await local()).machine
    start = wall_ms()
    for id, used in ("idle", start), ("busy", start), ("undated", 0):
        await SESSIONS.put(machine, id, ApiSession(id, "chatgpt", None, Place(), used))
    await sessions.expire_sessions(machine)

    monkeypatch.setattr(sessions, "wall_ms", lambda: start + 6 * DAY_MS)
    assert sessions.use_session(machine, "busy")
    await asyncio.sleep(0)  # lets the write begin
    await machine.log.append([])
    monkeypatch.setattr(sessions, "wall_ms", lambda: start + 8 * DAY_MS)

    assert not sessions.use_session(machine, "idle")
    await sessions.expire_sessions(machine)
    assert list(SESSIONS.all(machine)) == ["busy"]


def test_turning_the_api_off_ends_its_sessions_and_a_name_resumes_one(laptop):
    agent = Rest.of(laptop).register("chatgpt", name="tab")
    laptop.run("api", "off")
    rest = Rest.of(laptop)
    assert rest.request("GET", "status", headers=agent.headers).status == 400
    assert rest.register("chatgpt", name="tab").headers == agent.headers
