"""The greeting that `peer stdio` prints first. Its marker lets the caller skip whatever a login shell printed.

Both ends import this module, so it imports nothing slow.
"""

import json

STREAM = "link"
MARKER = b"\0peer-stdio "


def greeting(**fields: object) -> bytes:
    return MARKER + json.dumps(fields).encode() + b"\n"
