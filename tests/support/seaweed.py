"""A real S3 server. It belongs in a network that holds only loopback, where its usual ports are free."""

import json
import os
import subprocess
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

from tests.support.machines import eventually

WEED = Path(os.environ.get("PEER_TEST_TOOLS") or Path.home() / ".cache/peer-test-tools") / "seaweedfs/bin/weed"
ENDPOINT, FILER_PORT = "http://127.0.0.1:8333", 8888
KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "onlyforthetestserver"}


class Seaweed:
    """Peers use its S3 API. Tests use SeaweedFS's file API (the filer), which shows the same objects as files."""

    def __init__(self, folder, bucket):
        folder.mkdir()
        self.root = f"/buckets/{bucket}"
        credentials = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
        identity = {"name": "tester", "credentials": [credentials], "actions": ["Admin", "Read", "Write", "List"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        flags = "-dir=. -ip=127.0.0.1 -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=64"
        flags += " -volume.max=32 -volume.minFreeSpace=0 -s3 -s3.config=s3.json -s3.localSocket=s3.sock"
        flags += " -filer.localSocket=filer.sock"
        with (folder / "output.txt").open("w") as output:
            options = {"cwd": folder, "env": {"HOME": str(folder)}, "stdout": output, "stderr": output}
            self.process = subprocess.Popen([WEED, "server", *flags.split()], **options)

    def wait(self):
        def ready():
            assert self.process.poll() is None, "seaweedfs has ended."
            with suppress(OSError, AssertionError), closing(HTTPConnection("127.0.0.1", 8333)) as s3:
                s3.connect()
                self.put("ready", b"yes")
                return True

        eventually(ready, 120)

    def _ask(self, method, path, body=None):
        with closing(HTTPConnection("127.0.0.1", FILER_PORT)) as filer:
            filer.request(method, f"{self.root}/{path}", body, {"Accept": "application/json"})
            response = filer.getresponse()
            assert response.status < 300, response.read()
            return response.read()

    def put(self, name, data):
        self._ask("PUT", name, data)

    def get(self, name):
        return self._ask("GET", name)

    def names(self, folder, suffix):
        entries = json.loads(self._ask("GET", f"{folder}/?limit=5000"))["Entries"]
        names = (entry["FullPath"].removeprefix(f"{self.root}/") for entry in entries)
        return [name for name in names if name.endswith(suffix)]

    def close(self):
        self.process.kill()
        self.process.wait()
