import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from peer.sync.mailbox.backends import BucketStore, bucket_address


def test_a_bucket_that_lacks_the_bulk_call_can_be_deleted_from():
    pytest.importorskip("obstore")
    deleted = []

    class SingleDeletes(BaseHTTPRequestHandler):
        def do_DELETE(self):
            deleted.append(self.path)
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), SingleDeletes) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret"}
        address = bucket_address("s3://memory/team", f"http://127.0.0.1:{server.server_port}", "", keys)
        try:
            BucketStore(address).delete("old.bundle")
        finally:
            server.shutdown()
    assert deleted == ["/memory/team/old.bundle"]
