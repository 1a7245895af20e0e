"""Ids as Peer prints them, and as people paste them back."""

ID_LENGTH = 12
SHORTEST_ID = 4
AROUND_ID = "\"'`“”‘’[]()<>.,:;…#* \t\r\n"  # what comes along when an id is copied out of a sentence


def printed_id(key: bytes) -> str:
    """Return the short id of a subject, a device or a space."""
    return key.hex()[:ID_LENGTH]


def event_name(number: int) -> str:
    """Return an event's id as it is printed."""
    return f"{number % (1 << 64):016x}"[:8]
