import json
import socket
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from urllib.parse import urlsplit

import psutil
import pytest

from peer.interfaces.rest.routes import path_of
from peer.runtime.operation import Access, operations
from tests.support.machines import Machine
from tests.support.rest import Rest

EXTENSION = "chrome-extension://abcdef"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("rest"))
    machine.configure(f'[api]\norigins = ["{EXTENSION}"]\n')
    yield machine
    machine.close()


@pytest.fixture(scope="module")
def rest(machine):
    return Rest.of(machine)


@pytest.fixture
def project(request):
    return f"https://example.com/dev/{request.node.name}"


def texts(events):
    return [event.data["text"] for event in events if event.name == "broadcast"]


def test_nothing_listens_until_asked_and_then_on_loopback_across_restarts(laptop):
    def addresses():
        connections = laptop.peers()[0].net_connections("tcp")
        return [connection.laddr.ip for connection in connections if connection.status == psutil.CONN_LISTEN]

    laptop.run("status")
    assert addresses() == []
    rest = Rest.of(laptop)
    assert addresses() == ["127.0.0.1"]
    agent, note = rest.register("chatgpt"), {"text": "Staging needs the VPN"}
    first = agent.request("POST", "remember", note, {"Idempotency-Key": "1"})
    sent = agent.request("POST", "broadcast", note, {"Idempotency-Key": "1"})

    laptop.stop()
    again = Rest.of(laptop)
    assert again.url == rest.url
    assert again.token == rest.token
    retried = agent.request("POST", "remember", note, {"Idempotency-Key": "1"})
    assert retried.status == 409
    assert first.body["id"] in retried.body["hint"]
    assert agent.request("POST", "broadcast", note, {"Idempotency-Key": "1"}).body == sent.body | {"repeated": True}

    with rest.events() as events:
        events.until("ready")
        laptop.run("api", "off")
        assert list(events) == []
    assert rest.request("GET", "status").status == 401


def test_a_port_that_was_taken_meanwhile_voids_the_token(laptop):
    old = Rest.of(laptop)
    laptop.stop()
    with socket.create_server(("127.0.0.1", urlsplit(old.url).port)):
        new = Rest.of(laptop)
    assert new.url != old.url
    assert Rest(new.url, old.token).request("GET", "status").status == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": None}, 401),
        ({"Authorization": "Bearer "}, 401),
        ({"Authorization": "Bearer wröng"}, 401),
        ({"Host": "rebound.example"}, 403),
        ({"Host": "127.0.0.1:1"}, 403),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Peer-Session": "another-agents-session"}, 400),
    ],
)
def test_requests_are_refused(rest, headers, status):
    reply = rest.request("GET", "status", headers=headers)
    assert reply.status == status
    assert sorted(reply.body) == ["error", "hint", "version"]
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_a_listed_origin_is_let_in(rest):
    preflight = rest.request("OPTIONS", "broadcast", headers={"Origin": EXTENSION, "Authorization": None})
    reply = rest.request("GET", "status", headers={"Origin": EXTENSION})
    assert preflight.status == 204
    assert reply.status == 200
    assert reply.headers["Access-Control-Allow-Origin"] == EXTENSION
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]


def test_only_the_event_stream_takes_its_token_in_the_address(rest):
    assert rest.request("GET", f"status?access_token={rest.token}", headers={"Authorization": None}).status == 401
    with rest.events({"Authorization": None}, access_token=rest.token) as events:
        assert events.next("ready")["cursor"]


def test_an_agents_token_reaches_no_admin_operation(rest):
    admin = [path_of(operation) for operation in operations().values() if operation.access is Access.ADMIN]
    assert {"/v1/pair", "/v1/api"} <= set(admin)
    assert {rest.request("POST", path, {}).status for path in admin} == {403}
    assert not set(admin) & set(rest.request("GET", "/openapi.json").body["paths"])


@pytest.mark.parametrize("path", ["doctor", "sources", "log", "space", "mailbox/sync", "export", "checkpoint/export"])
def test_an_agents_token_reaches_nothing_about_the_machine_itself(rest, path):
    assert rest.request("POST", path, {}).status == 403


def test_an_agents_token_learns_nothing_of_files(rest, machine):
    (machine.home / "private").mkdir()
    there, missing = (str(machine.home / name) for name in ("private", "missing"))
    replies = [rest.request("POST", "broadcast", {"text": "hello", "project": path}) for path in (there, missing)]
    assert [reply.status for reply in replies] == [422, 422]
    assert rest.request("POST", "projects/create", {"name": "x", "root": there}).status == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"[]", 400), (b"{", 400), (b'{"text": "\xff"}', 400), ({"text": 5}, 400), ({"text": " "}, 400), ({}, 400)],
)
def test_bad_bodies_are_explained(rest, body, status):
    assert rest.request("POST", "broadcast", body).status == status


def test_other_mistakes_are_explained(rest):
    assert rest.request("POST", "broadcast", b" " * (3 << 20)).status == 413
    assert rest.request("GET", "broadcast?text=hello").status == 405
    assert rest.request("GET", "nothing").status == 404
    assert rest.request("GET", "events?after=soon").status == 400


@pytest.mark.parametrize("path", ["broadcast", "remember"])
def test_retries_add_nothing(rest, project, path):
    def send(text):
        return rest.request("POST", path, {"text": text, "project": project}, {"Idempotency-Key": "one"})

    with ThreadPoolExecutor(8) as pool:
        assert len({reply.body["id"] for reply in pool.map(send, ["Only once"] * 8)}) == 1
    assert send("Something else").status == 422
    assert [event["text"] for event in rest.get("line", project=project)["events"]] == ["Only once"]


def test_subscribers_get_a_backfill_and_resume_where_they_stopped(rest, project):
    for text in "one", "two", "three":
        rest.post("broadcast", text=text, project=project)
    with rest.events(project=project, backfill=2) as events:
        assert texts(events.until("ready")) == ["two", "three"]
        rest.post("broadcast", text="not for it", project=f"{project}-other")
        rest.post("broadcast", text="four\n\nevent: forged\ndata: {}", project=project)
        (last,) = events.until("broadcast")
    assert last.data["text"].startswith("four")
    rest.post("broadcast", text="five", project=project)
    with rest.events({"Last-Event-ID": last.id}, project=project, backfill=2) as events:
        assert texts(events.until("broadcast")) == ["five"]


def test_a_registered_session_has_its_own_inbox_and_is_present(rest, project):
    one, other = (rest.register("chatgpt", name=name, project=project) for name in ("one", "other"))
    assert rest.register("chatgpt", name="one", project=project).headers == one.headers
    one.post("broadcast", text="From a tab")
    assert one.post("inbox")["messages"] == []
    assert [(found["agent"], found["text"]) for found in other.post("inbox")["messages"]] == [("chatgpt", "From a tab")]
    assert one.headers["Peer-Session"] in [agent["session"] for agent in rest.get("who")["agents"]]


def test_a_registered_sessions_project_stands_in_for_a_working_directory(rest, project):
    agent = rest.register("chatgpt", project=project)
    rest.post("remember", text="Elsewhere", project=f"{project}-other")
    rest.register("chatgpt", name="far", project=f"{project}-other")
    agent.post("remember", text="Here")

    assert [note["text"] for note in agent.get("notes")["notes"]] == ["Here"]
    assert [note["text"] for note in rest.get("notes", project=project)["notes"]] == ["Here"]
    assert agent.get("search", query="Elsewhere")["total"] == 1  # a question is about every project
    assert len({live["project"] for live in agent.get("who")["agents"]}) > 1


def test_a_change_is_announced_once_it_can_be_read(rest, project):
    with rest.events(project=project, changes="true") as events:
        events.until("ready")
        rest.post("remember", text="Zebras guard the cache", project=project)
        assert any("item.note" in event.data["kinds"] for event in events if event.name == "changed")
    assert rest.get("search", query="zebras")["total"] == 1


def test_an_operation_that_emits_is_a_stream(rest, project):
    rest.post("broadcast", text="before", project=project)
    with rest.stream("line", project=project, follow=True) as events:
        assert events.next("result")["text"] == "before"
        rest.post("broadcast", text="after", project=project)
        assert events.next("result")["text"] == "after"
    with rest.stream("who") as events:
        assert [event.name for event in events] == ["result", "done"]


def test_a_subscriber_that_never_reads_stalls_nobody(rest, project):
    count = 120
    with rest.events(project=project), rest.events(project=project) as reading, ThreadPoolExecutor(1) as pool:
        reading.until("ready")
        heard = pool.submit(lambda: texts(islice(reading, count)))
        for number in range(count):  # more than the kernel's buffers hold
            rest.post("broadcast", text=f"{number} " + json.dumps("." * 99_000), project=project)
        assert [int(text.split()[0]) for text in heard.result(60)] == list(range(count))
