"""Schemathesis, briefly, against a peer of the test's own. docs/rest.md has the command for a long run."""

import subprocess
import sys
from pathlib import Path

from tests.support.rest import Rest

SETTINGS = Path(__file__).with_name("schemathesis.toml")


def test_the_api_keeps_to_its_document(laptop):
    rest = Rest.of(laptop)
    rest.post("projects/create", name="shop")
    rest.post("broadcast", text="A task to list", to="shop")
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "--config-file",
        SETTINGS,
        "run",
        f"{rest.url}/openapi.json",
    ]
    command += ["--max-examples=4", "--phases=fuzzing", "--seed=1", "--header", f"Authorization: Bearer {rest.token}"]
    done = subprocess.run(command, cwd=laptop.home, env=laptop.environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + laptop.diagnostics
    assert "Traceback" not in laptop.diagnostics
