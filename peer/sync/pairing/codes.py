"""Pairing codes. The first three digits are public, and find the waiting machine; the other six are the secret."""

import secrets

from crdt.errors import BadArguments

LIFETIME_SECONDS = 600


def new_code() -> str:
    return "-".join(f"{secrets.randbelow(1000):03}" for _ in range(3))


def read_code(typed: str) -> str:
    """Return a typed code in its standard form.

    A code of the wrong shape is refused here, so that a typing mistake does not use up the one guess.
    """
    digits = "".join(filter(str.isalnum, typed))
    if len(digits) != 9 or not (digits.isascii() and digits.isdecimal()):
        raise BadArguments(f"{typed!r} is not a pairing code.", hint="It has nine digits, as in 482-913-570.")
    return f"{digits[:3]}-{digits[3:6]}-{digits[6:]}"


def prefix_of(code: str) -> str:
    """Return the public digits of a code, which the waiting machine advertises."""
    return code[:3]
