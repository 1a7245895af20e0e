"""A result as JSON, the same on the command line and over HTTP."""

import msgspec

JSON_VERSION = 1


def as_json(result: object) -> bytes:
    return msgspec.json.encode({"version": JSON_VERSION, **msgspec.to_builtins(result)}) + b"\n"
