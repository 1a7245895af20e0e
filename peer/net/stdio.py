"""How `peer stdio` opens, so that its caller can skip whatever a login shell printed first."""

import json

STREAM = "link"
MARKER = b"\0peer-stdio "


def greeting(**fields: object) -> bytes:
    return MARKER + json.dumps(fields).encode() + b"\n"
