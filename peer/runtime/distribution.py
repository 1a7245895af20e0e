"""How Peer itself is packaged and installed."""

from pathlib import Path

DISTRIBUTION = "peer-memory"


def installer() -> bytes:
    """Return the script install.sh."""
    return Path(__file__).with_name("install.sh").read_bytes()
