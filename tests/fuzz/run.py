"""Fuzz one parser: `uv run --with atheris python -m tests.fuzz.run frame|entry|bundle FOLDER -max_total_time=600`.

The folder keeps the corpus and any finding. Copy a finding to `findings/TARGET-NAME`, where the tests replay it.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["crdt", "peer.sync.mailbox"]):
    from tests.fuzz.targets import SEEDS, TARGETS

if __name__ == "__main__":
    name, folder, *flags = sys.argv[1:]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        Path(folder, f"seed-{number}").write_bytes(seed)
    limits = ["-rss_limit_mb=1024", "-timeout=60", f"-artifact_prefix={folder}-"]
    atheris.Setup([sys.argv[0], folder, *limits, *flags], TARGETS[name])
    atheris.Fuzz()
