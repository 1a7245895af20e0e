"""What the model hub learns from a download."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from index.models.library import REVISIONS
from tests.support.machines import eventually


class EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(f"{self.path}\n{self.headers}")
        self.send_error(404)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def empty_hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyHub) as hub:
        hub.requests = []
        Thread(target=hub.serve_forever, daemon=True).start()
        yield hub
        hub.shutdown()


def test_the_service_downloads_through_a_proxy_whose_password_it_keeps_in_a_file(machines):
    with empty_hub() as proxy:
        laptop = machines(PEER_MODEL=None, HF_ENDPOINT="http://127.0.0.1:9")
        laptop.data.mkdir()
        secret = {"http_proxy": f"http://dev:hunter2@127.0.0.1:{proxy.server_port}"}
        (laptop.data / "service-environment.json").write_text(json.dumps(secret))
        laptop.spawn("serve", "--wait")
        eventually(laptop.peers)
        laptop.run("index", "--vectors", check=False)

    assert "Proxy-Authorization: Basic" in proxy.requests[0]


def test_a_download_names_a_commit_and_neither_the_person_nor_the_agent(machines):
    with empty_hub() as hub:
        personal = {"HF_TOKEN": "hf_private1", "HF_HUB_USER_AGENT_ORIGIN": "private2", "AI_AGENT": "claude-code"}
        laptop = machines(PEER_MODEL=None, HF_ENDPOINT=f"http://127.0.0.1:{hub.server_port}", **personal)
        (login := laptop.home / ".cache/huggingface/token").parent.mkdir(parents=True)
        login.write_text("hf_private3")
        laptop.run("index", "--vectors", check=False)

    assert hub.requests
    for request in hub.requests:
        assert any(name in request and commit in request for name, commit in REVISIONS.items())
        assert "private" not in request
        assert "agent/" not in request
