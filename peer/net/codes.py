"""Pairing codes. The first three digits are public, and find the waiting machine; the other six are the secret."""

import secrets

from crdt.errors import BadArguments

LIFETIME_SECONDS = 600


def new_code() -> str:
    return "-".join(f"{secrets.randbelow(1000):03}" for _ in range(3))


def read_code(typed: str) -> str:
    """A slip that shows in the code's shape is caught here, where it does not spend the one guess."""
    signs = "".join(filter(str.isalnum, typed))
    if len(signs) != 9 or not (signs.isascii() and signs.isdecimal()):
        raise BadArguments(f"{typed!r} is not a pairing code.", hint="It has nine digits, as in 482-913-570.")
    return f"{signs[:3]}-{signs[3:6]}-{signs[6:]}"


def nameplate(code: str) -> str:
    return code[:3]
