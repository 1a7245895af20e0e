"""Coming back after a restart, as the page does it."""

import hmac
import socket
from urllib.parse import urlsplit

from tests.peer.interfaces.webui.browser import page_client


def proof(page, key, port):
    return {"proof": hmac.new(key.encode(), f"{port} {page.get('/door')['challenge']}".encode(), "sha256").hexdigest()}


def test_a_proof_holds_for_one_run_on_one_port(laptop):
    page = page_client(laptop)
    port, key = urlsplit(page.url).port, page.post("ui/lease")["key"]
    earlier = proof(page, key, port)
    laptop.stop()

    again = page_client(laptop)
    assert again.url == page.url
    assert page.request("GET", "status").status == 401
    assert page.request("POST", "/door", earlier).status == 401
    assert page.post("/door", **proof(page, key, port))["token"] == again.token
    laptop.stop()

    with socket.create_server(("127.0.0.1", port)):
        moved = page_client(laptop)
    for claimed in port, urlsplit(moved.url).port:
        assert moved.request("POST", "/door", proof(moved, key, claimed)).status == 401
