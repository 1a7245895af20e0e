"""A client of a test peer's REST API, on the standard library so that it can send anything."""

import json
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit


class Reply(NamedTuple):
    status: int
    body: dict
    headers: dict


class ServerEvent(NamedTuple):
    name: str
    data: dict
    id: str | None


class Events:
    """A stream of server-sent events."""

    def __init__(self, connection):
        self.connection, self.response = connection, connection.getresponse()
        assert self.response.headers["Content-Type"] == "text/event-stream", self.response.read()

    def __iter__(self):
        fields = {}
        for line in self.response:
            if line.strip():
                name, _, value = line.decode().rstrip("\n").partition(": ")
                fields[name] = value
            elif "data" in fields:
                yield ServerEvent(fields["event"], json.loads(fields["data"]), fields.get("id"))
                fields = {}

    def until(self, name):
        """Return the events before the next one of this name, and that one."""
        events = []
        for event in self:
            events.append(event)
            if event.name == name:
                return events
        raise AssertionError(f"The stream ended before {name}: {events}")

    def next(self, name):
        return self.until(name)[-1].data

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.response.close()
        self.connection.close()


class Rest:
    def __init__(self, url, token, **headers):
        self.url, self.token, self.headers = url, token, headers

    @classmethod
    def of(cls, machine, *flags):
        endpoint = machine.json("api", *flags)
        return cls(endpoint["url"], endpoint["token"])

    def register(self, agent, **details):
        session = self.post("register", agent=agent, **details)["session"]
        return Rest(self.url, self.token, **{"Peer-Session": session})

    def open(self, method, path, body=None, headers=None):
        connection = HTTPConnection(urlsplit(self.url).netloc, timeout=60)
        all_headers = {"Authorization": f"Bearer {self.token}"} | self.headers | (headers or {})
        data = body if body is None or isinstance(body, bytes) else json.dumps(body)
        target = path if path.startswith("/") else f"/v1/{path}"
        connection.request(
            method, target, data, {name: value for name, value in all_headers.items() if value is not None}
        )
        return connection

    def request(self, method, path, body=None, headers=None):
        connection = self.open(method, path, body, headers)
        response = connection.getresponse()
        reply = Reply(response.status, json.loads(response.read() or "{}"), dict(response.headers))
        connection.close()
        return reply

    def post(self, path, /, **arguments):
        return _body(self.request("POST", path, arguments))

    def get(self, path, /, **arguments):
        return _body(self.request("GET", f"{path}?{urlencode(arguments, doseq=True)}"))

    def events(self, headers=None, **query):
        return Events(self.open("GET", f"events?{urlencode(query, doseq=True)}", headers=headers))

    def stream(self, path, /, **arguments):
        return Events(self.open("POST", path, arguments, {"Accept": "text/event-stream"}))


def _body(reply):
    assert reply.status == 200, reply.body
    return reply.body
