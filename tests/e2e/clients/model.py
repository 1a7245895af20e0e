"""The HTTP server that stands in for a model, and keeps every request that reached it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.e2e.clients.dialects import DIALECTS, chat
from tests.e2e.clients.script import Script

PORT = 8765  # each client has a network namespace to itself, so this is always free
URL = f"http://127.0.0.1:{PORT}"


class Model(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", PORT), Handler)
        self.lock = threading.Lock()
        self.script = Script()
        self.requests = []

    def reply(self, request):
        with self.lock:
            self.requests.append(request)
            return self.script.reply(request)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = urlsplit(self.path).path
        dialect = next((dialect for suffix, dialect in DIALECTS.items() if path.endswith(suffix)), None)
        if dialect is None:  # token counting
            self.send("application/json", json.dumps({"input_tokens": 100, "totalTokens": 100}))
            return
        events = dialect(request, self.server.reply(request))
        if request.get("stream") or "stream" in path:
            end = "data: [DONE]\n\n" if dialect is chat else ""
            self.send("text/event-stream", "".join(map(server_sent_event, events)) + end)
        else:
            self.send("application/json", json.dumps(events[0]))

    def do_GET(self):
        self.send_error(404)

    def send(self, content_type, text):
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def server_sent_event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
